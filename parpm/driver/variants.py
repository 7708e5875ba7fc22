"""Which toolchain a compile takes, and the *variant* by which a pool knows that toolchain's workers."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from parpm.llvm.producer import is_bitcode, producer_major
from parpm.llvm.toolchains.choice import NoToolchain, choose_toolchain
from parpm.llvm.toolchains.toolchain import Toolchain, named_toolchain, toolchains_at
from parpm.llvm.versions import NEWEST, USUAL_MAJOR
from parpm.options import Options
from parpm.support.inputs import Input
from parpm.support.plugin_paths import is_native
from parpm.support.settings import setting

_IDENT = re.compile(rb"clang version (\d{2})\.")


def toolchain_for(inputs: Sequence[Input], options: Options, *, download: bool = False) -> Toolchain:
    producer, name = max(((producer_major(source.data) or 0, source.name) for source in inputs), default=(0, ""))
    if producer > NEWEST:
        raise NoToolchain(
            f"{name} is bitcode from LLVM {producer}, which is newer than any that parpm knows ({NEWEST})"
        )
    if options.llvm is not None:
        return named_toolchain(options.llvm, "the option llvm")
    native_plugins = any(map(is_native, options.plugins))
    # Text from a newer clang may have newer syntax, and is often readable without it.
    for found in filter(None, (_IDENT.search(source.data) for source in inputs if not is_bitcode(source.data))):
        with suppress(NoToolchain):
            return choose_toolchain(max(producer, int(found[1]), USUAL_MAJOR), native_plugins=native_plugins)
    return choose_toolchain(producer, native_plugins=native_plugins, download=download)


def with_toolchain(inputs: Sequence[Input], options: Options) -> Options:
    """Decided here, where the user's settings are and where a download can be seen."""
    return replace(options, llvm=str(toolchain_for(inputs, options, download=True).library))


def variant_of(toolchain: Toolchain) -> str:
    """The name by which a pool knows a toolchain. It holds the files' stamps, so no worker outlasts an upgrade."""
    return json.dumps([str(toolchain.library), toolchain.major, toolchain.stamps()])


def toolchain_of(variant: str) -> Toolchain:
    library, major, _ = json.loads(variant)
    return Toolchain(Path(library), major)


def counterpart(variant: str) -> str:
    """This machine's variant for another's: the LLVM named here, or in the same place, or that suits its version."""
    theirs = toolchain_of(variant)
    same_place = [] if setting("llvm") else toolchains_at(theirs.library)
    return variant_of(same_place[0] if same_place else choose_toolchain(theirs.major))
