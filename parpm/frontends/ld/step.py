"""One link: lld merges, parpm compiles and lld finishes."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from parpm.frontends.ld.first_link import first_error, merge
from parpm.frontends.ld.second_link import SecondLink
from parpm.frontends.ld.translation import Translation, translate
from parpm.frontends.left_overs import check_left_overs
from parpm.frontends.refusals import MESSAGES, OPTION, TOOLCHAIN, UNREADABLE, Refusal
from parpm.frontends.settings import Settings
from parpm.frontends.step import Compile, Module, Scratch, Step
from parpm.llvm.producer import producer_major
from parpm.results import Result
from parpm.support.children import exit_status
from parpm.support.inputs import Input

# What lld resolves with its index of all modules, which does not reach parpm.
_NEEDS_LLDS_INDEX = (b"llvm.type.", b"llvm.public.type.", b"llvm.icall.", b"__cfi_check")


class LinkStep(Step):
    can_give_back = True

    def __init__(self, command: list[str], arguments: list[str], settings: Settings) -> None:
        """`arguments` are the command's, with those in response files."""
        self._command, self._settings, self.program = command, settings, command[0]
        self._translation = translate(arguments)
        _check_files(arguments, self._translation)
        settings.stats |= self._translation.wants_stats

    def get_bitcode(self, scratch: Scratch, meanwhile: Callable[[], None]) -> list[Module]:
        self._scratch, self._merged = scratch, merge(self._command, scratch.folder, meanwhile)
        bitcode, major = self._merged.bitcode, scratch.toolchain.major
        if (producer := producer_major(bitcode)) != major:
            raise Refusal(TOOLCHAIN, f"lld has LLVM {producer}, and parpm would use {major}")
        # Names of symbols are plain text in bitcode.
        if any(name in bitcode for name in _NEEDS_LLDS_INDEX):
            raise Refusal(OPTION, "CFI and whole-program vtables need lld's own optimiser")
        self._module = Module(Input(self._translation.output, bitcode), self._translation.options())
        return [self._module]

    def overlap(self) -> None:
        self._second = SecondLink(self._command, self._translation, self._merged, self._scratch)

    def put_back(self, results: Sequence[Result], compile_again: Compile) -> int:
        finished = self._second.finish(results[0].output)
        if not self._settings.changes_code:
            # A call that only the whole module's optimiser removes may be to blame, so plain lld has the last word.
            if finished.status:
                raise Refusal(MESSAGES, f"lld said: {first_error(finished.messages)}")
            check_left_overs(self._translation.output, self._module, results[0], compile_again)
        for stream, text in ((sys.stdout, finished.output), (sys.stderr, finished.messages)):
            stream.flush()
            stream.buffer.write(text)
            stream.buffer.flush()
        return exit_status(finished.status)


def _check_files(words: list[str], translation: Translation) -> None:
    if translation.output == "-" or (os.path.exists(translation.output) and not os.path.isfile(translation.output)):
        raise Refusal(OPTION, "the output is not a plain file")
    if os.environ.get("LLD_REPRODUCE"):
        raise Refusal(OPTION, "LLD_REPRODUCE is set")
    for word in words:
        if word.endswith(("/dev/stdin", "/dev/fd/0")) or _is_pipe(word) or _is_pipe(word.partition("=")[2]):
            raise Refusal(UNREADABLE, f"{word} can be read only once")


def _is_pipe(word: str) -> bool:
    return not word.startswith("-") and os.path.exists(word) and Path(word).is_fifo()
