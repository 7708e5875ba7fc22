"""What a front end tells the driver about a command, before any program has run."""

from parpm.frontends.settings import Settings
from parpm.frontends.split_policy import SplitPolicy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from parpm.frontends.step import Step


class Command:
    role = ""
    """What the log calls the stock tool."""
    verb = "compiled"

    def __init__(self, words: list[str], settings: Settings) -> None:
        self.words, self.settings = words, settings
        self.stock = words
        """The command as it runs without parpm."""
        self.policy = SplitPolicy(words, settings)

    def triage(self) -> None:
        """Raises a `Refusal` for what can be refused without starting a program."""
        raise NotImplementedError

    def step(self) -> "Step":
        """Reads the command in full. It may raise a `Refusal`, or hand the command to a program that calls back."""
        raise NotImplementedError


class ToolEnded(Exception):
    """The tool has finished with the command, and has said all there is to say."""

    def __init__(self, status: int) -> None:
        self.status = status
