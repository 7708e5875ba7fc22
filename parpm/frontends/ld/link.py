"""One link: lld merges, parpm compiles and lld finishes, or else plain lld does all three."""

import os
import sys
from contextlib import closing
from pathlib import Path

from parpm.frontends.back_end import BackEnd, complaint, is_shown, step_aside, temporary_folder, toolchain_behind
from parpm.frontends.ld.first_link import FirstLink, NoBitcode, first_error
from parpm.frontends.ld.lld import find_lld
from parpm.frontends.ld.second_link import SecondLink
from parpm.frontends.ld.translation import Translation, translate
from parpm.frontends.ld.triage import has_bitcode, reason_to_skip
from parpm.frontends.plain import Unsupported, run_plain
from parpm.frontends.response_files import expand
from parpm.frontends.settings import Settings, load_settings
from parpm.llvm.producer import producer_major
from parpm.llvm.toolchains.in_use import use_in_this_process
from parpm.results import Input, Result
from parpm.support.diagnostics import show_diagnostics
from parpm.support.errors import readable

# What lld resolves with its index of all modules, which does not reach parpm.
_NEEDS_LLDS_INDEX = (b"llvm.type.", b"llvm.public.type.", b"llvm.icall.", b"__cfi_check")


def link(arguments: list[str]) -> int:
    """The exit status. Does not return if plain lld takes over."""
    settings = load_settings()
    command = [find_lld(arguments, settings), *arguments]
    if "-plugin" in arguments:
        # clang takes ld.parpm for a linker with LLVM's plugin, which reads a fat object's bitcode without being told.
        command.append("--fat-lto-objects")
    if reason := reason_to_skip(arguments, settings):
        run_plain(command, reason, settings, "linker")
    words = expand(arguments)
    try:
        if words is None:
            raise Unsupported("a response file cannot be read ahead of the linker")
        translation = translate(words)
        _check_files(words, translation)
        settings.stats |= translation.wants_stats
        toolchain = toolchain_behind(command[0], None, settings)
        use_in_this_process(toolchain)
        with temporary_folder() as folder, closing(BackEnd(command, settings, toolchain)) as back_end:
            return _link(command, translation, settings, back_end, folder.resolve())
    except Unsupported as obstacle:
        if isinstance(obstacle, NoBitcode) or (words is not None and not has_bitcode(words)):
            run_plain(command, str(obstacle), settings, "linker")
        step_aside(command, settings, obstacle, "linker")


def _check_files(words: list[str], translation: Translation) -> None:
    if translation.output == "-" or (os.path.exists(translation.output) and not os.path.isfile(translation.output)):
        raise Unsupported("the output is not a plain file")
    if os.environ.get("LLD_REPRODUCE"):
        raise Unsupported("LLD_REPRODUCE is set")
    for word in words:
        if word.endswith(("/dev/stdin", "/dev/fd/0")) or _is_pipe(word) or _is_pipe(word.partition("=")[2]):
            raise Unsupported(f"{word} can be read only once")


def _is_pipe(word: str) -> bool:
    return not word.startswith("-") and os.path.exists(word) and Path(word).is_fifo()


def _link(command: list[str], translation: Translation, settings: Settings, back_end: BackEnd, folder: Path) -> int:
    with closing(FirstLink(command, folder)) as first:
        back_end.warm_up()
        merged = first.result()
    _check_module(merged.bitcode, back_end.toolchain.major, settings)

    with closing(SecondLink(command, translation, merged, folder)) as second:
        result = back_end.compile(Input(translation.output, merged.bitcode), translation.options())
        if (obstacle := complaint(result)) and not settings.changes_code:
            raise obstacle
        if not isinstance(result, Result):
            raise result
        finished = second.finish(result.output)
    # A call that only the whole module's optimiser removes may be to blame, so plain lld has the last word.
    if finished.status and not settings.changes_code:
        raise Unsupported(f"lld said: {first_error(readable(finished.messages))}")

    show_diagnostics(filter(is_shown, result.diagnostics))
    for stream, text in ((sys.stdout, finished.output), (sys.stderr, finished.messages)):
        stream.flush()
        stream.buffer.write(text)
        stream.buffer.flush()
    if finished.status == 0:
        back_end.report(result, "linked")
    return 128 - finished.status if finished.status < 0 else finished.status


def _check_module(bitcode: bytes, major: int, settings: Settings) -> None:
    if (producer := producer_major(bitcode)) != major:
        raise Unsupported(f"lld has LLVM {producer}, and parpm would use {major}")
    if len(bitcode) < settings.min_size and not settings.changes_code:
        raise Unsupported("the module is small")
    # Names of symbols are plain text in bitcode.
    if any(name in bitcode for name in _NEEDS_LLDS_INDEX):
        raise Unsupported("CFI and whole-program vtables need lld's own optimiser")
