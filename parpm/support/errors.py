"""The error that parpm reports to its user. The launcher imports this for every file, so it imports nothing."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from parpm.support.diagnostics import Diagnostic


class ParpmError(Exception):
    """A failure whose message names the cause in the user's terms."""

    def __init__(self, message: str, diagnostics: "Iterable[Diagnostic]" = ()) -> None:
        super().__init__(message)
        self.diagnostics = list(diagnostics)


class NeedsOnePiece(ParpmError):
    """The shards give no object, for a reason that parpm knows of."""


class Mismatch(NeedsOnePiece):
    """The shards do not add up to the module. That is a fault in parpm."""


class NeedsOnePart(ParpmError):
    """The module cannot be read in parts, and is read again by one worker."""


class PassFailed(ParpmError):
    """A pass raised, crashed or broke the IR."""


class NamedPassFailed(PassFailed):
    """The message names the pass and the function."""


def readable(text: bytes) -> str:
    """Bytes from LLVM or a symbol table as text for a message."""
    return text.decode(errors="backslashreplace")
