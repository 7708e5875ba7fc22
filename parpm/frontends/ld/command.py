"""A linker's command, as far as it can be read without starting any program."""

import os

from parpm.frontends.command import Command
from parpm.frontends.refusals import NO_WORK, Refusal
from parpm.frontends.response_files import UnreadableFile, expand
from parpm.frontends.settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from parpm.frontends.step import Step

_ASKS_FOR_LTO = ("-flto", "-plugin-opt", "--plugin-opt", "--lto-")
_BITCODE = b"BC\xc0\xde"


class Link(Command):
    role, verb = "linker", "linked"

    def __init__(self, arguments: list[str], settings: Settings) -> None:
        from parpm.frontends.ld.lld import find_lld  # Deferred: a compile imports this module too.

        self._unreadable: Refusal | None = None
        try:
            self.arguments = expand(arguments)
        except UnreadableFile as refusal:
            self.arguments, self._unreadable = refusal.words, refusal
        # clang takes ld.parpm for a linker with LLVM's plugin, which reads a fat object's bitcode without being told.
        # This comes first, so that the user's own option overrides it.
        fat = ["--fat-lto-objects"] if "-plugin" in self.arguments else []
        super().__init__([find_lld(self.arguments, settings), *fat, *arguments], settings)

    def triage(self) -> None:
        if self._unreadable:
            raise self._unreadable
        # Plugins must also reach bitcode that only an archive holds.
        if not self.settings.changes_code and not has_bitcode(self.arguments):
            raise Refusal(NO_WORK, "the command has no -flto, and names no bitcode")

    def step(self) -> "Step":
        from parpm.frontends.ld.step import LinkStep  # Deferred: a plain link needs none of it.

        try:
            return LinkStep(self.words, self.arguments, self.settings)
        except Refusal as refusal:
            raise refusal if has_bitcode(self.arguments) else Refusal(NO_WORK, str(refusal)) from None


def has_bitcode(words: list[str]) -> bool:
    """Whether a compiler's or a linker's command seems to link some. A wrong guess costs time and nothing else."""
    return any(word.startswith(_ASKS_FOR_LTO) for word in words) or any(map(_is_bitcode, words))


def _is_bitcode(word: str) -> bool:
    try:
        if not word.endswith((".o", ".bc")) or not os.path.isfile(word):
            return False
        with open(word, "rb", buffering=0) as file:
            return file.read(len(_BITCODE)) == _BITCODE
    except OSError:
        return False
