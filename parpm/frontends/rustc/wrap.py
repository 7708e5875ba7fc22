"""One call of rustc: its front end and then parpm, or else plain rustc."""

import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from parpm.frontends.back_end import BackEnd, is_shown, temporary_folder, toolchain_behind
from parpm.frontends.plain import Unsupported, log_decision
from parpm.frontends.rustc.held_link import HeldLink
from parpm.frontends.rustc.invocation import Invocation
from parpm.frontends.rustc.plain_rustc import run_plain_rustc
from parpm.frontends.rustc.translation import back_end_options, front_end_flags
from parpm.frontends.settings import load_settings
from parpm.llvm.producer import is_bitcode
from parpm.llvm.toolchains.installed import library_of
from parpm.llvm.tools import run_tool
from parpm.results import Input, Result
from parpm.support.diagnostics import show_diagnostics
from parpm.support.errors import ParpmError
from parpm.support.files import read_input_file, write_output_file

_OWN_OBJECT = ".rcgu.o"
_ARTIFACT = b'{"$message_type":"artifact"'


class _Failed(Exception):
    """After rustc has run. Plain rustc has the last word, since only it can point at the source."""


def wrap(command: list[str]) -> int:
    """The exit status. Does not return if plain rustc takes over at once."""
    settings = load_settings()
    # Without rustc's own pipeline, the crate would not be finished.
    settings.passes = None
    try:
        invocation = Invocation(command[1:], settings.min_size)
        if invocation.archive and not shutil.which("ar"):
            raise Unsupported("an archive needs ar, which is not on PATH")
        toolchain = toolchain_behind(_real_rustc(command[0]), None, settings)
        front_end = [*command, *front_end_flags(invocation)]
        with temporary_folder() as folder, closing(BackEnd(command, settings, toolchain)) as back_end:
            finish = _finish_archive if invocation.archive else _finish_link
            status = finish(front_end, invocation, back_end, Path(folder))
    except Unsupported as obstacle:
        run_plain_rustc(command, obstacle, settings)
    except _Failed as failure:
        log_decision(command, f"plain rustc ({failure})")
        status = _run_again(command)
    return 128 - status if status < 0 else status


def _real_rustc(rustc: str) -> str:
    """It may be rustup's proxy."""
    if library_of(rustc):
        return rustc
    try:
        sysroot = os.fsdecode(run_tool(Path(rustc), "--print", "sysroot")).rstrip("\n")
    except (OSError, ParpmError) as error:
        raise Unsupported("rustc does not say where it is") from error
    if not library_of(real := os.path.join(sysroot, "bin", "rustc")):
        raise Unsupported("rustc has no shared libLLVM of a version that parpm knows")
    return real


def _finish_link(front_end: list[str], invocation: Invocation, back_end: BackEnd, folder: Path) -> int:
    failure = None
    with closing(HeldLink(front_end, invocation.codegen.get("linker", "cc"), folder)) as held:
        back_end.warm_up()
        for arguments in held.calls():
            try:
                _compile_in_place(_own_objects(arguments), invocation, back_end)
                held.link(arguments)
            except _Failed as error:
                failure = error
                held.skip()
        status = held.process.wait()
    if failure:
        raise failure
    return status


def _own_objects(arguments: list[str]) -> list[Path]:
    if any(word.startswith("@") for word in arguments):
        raise _Failed("the linker's arguments are in a file")
    return [Path(word) for word in arguments if word.endswith(_OWN_OBJECT)]


def _finish_archive(front_end: list[str], invocation: Invocation, back_end: BackEnd, folder: Path) -> int:
    with subprocess.Popen(front_end, close_fds=False) as rustc:
        back_end.warm_up()
    if rustc.returncode:
        return rustc.returncode
    archive, ar = Path(invocation.archive or "").absolute(), Path("ar")
    # Out of sight until its bitcode has become code, or an interrupted build would take it for finished.
    draft = Path(shutil.move(archive, folder / "archive"))
    try:
        names = os.fsdecode(run_tool(ar, "t", draft)).splitlines()
        members = [
            folder / name for name in names if name.startswith(f"{invocation.stem}.") and name.endswith(_OWN_OBJECT)
        ]
        for member in members:
            member.write_bytes(run_tool(ar, "p", draft, member.name))
        if not members:
            raise _Failed("the archive lacks the crate's object")
        _compile_in_place(members, invocation, back_end)
        run_tool(ar, "rsD", draft, *members)
    except ParpmError as error:
        raise _Failed(str(error)) from error
    write_output_file(archive, draft.read_bytes())
    return 0


def _compile_in_place(objects: list[Path], invocation: Invocation, back_end: BackEnd) -> None:
    """Beside the crate's, there may be a tiny one that defines the allocator."""
    results = []
    for path in objects:
        if is_bitcode(bitcode := read_input_file(path)):
            options = back_end_options(invocation, exact=back_end.settings.exact)
            result = back_end.compile(Input(path.name, bitcode), options, is_last=path == objects[-1])
            if not isinstance(result, Result):
                raise _Failed(f"the back end said: {str(result).partition(chr(10))[0]}")
            write_output_file(path, result.output)
            results.append(result)
    show_diagnostics(said for result in results for said in result.diagnostics if is_shown(said))
    if results:
        back_end.report(max(results, key=lambda result: len(result.output)), "compiled")


def _run_again(command: list[str]) -> int:
    """cargo has been told of the crate's metadata, and must not be told twice."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, close_fds=False) as rustc:
        sys.stderr.buffer.writelines(line for line in rustc.stderr or () if not line.startswith(_ARTIFACT))
    return rustc.returncode
