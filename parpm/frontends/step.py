"""What a front end does for the driver once a command is taken: get the bitcode, and put the object back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from parpm.frontends.refusals import Refusal
from parpm.llvm.toolchains.toolchain import Toolchain
from parpm.options import Options
from parpm.results import Result
from parpm.support.diagnostics import Diagnostic
from parpm.support.errors import ParpmError
from parpm.support.inputs import Input


class Module(NamedTuple):
    source: Input
    options: Options


Compile = Callable[[Module], Result]


class Scratch(NamedTuple):
    """What a step has for as long as it runs."""

    folder: Path
    toolchain: Toolchain
    cleanup: ExitStack


class Step(ABC):
    """Gets a tool's bitcode, and puts the objects back. Any method may raise a `Refusal`."""

    program: str
    """The one whose LLVM writes the bitcode."""
    compiler_major: int | None = None
    """A compiler's LLVM version. None means that the program has run passes, so parpm keeps to its version."""
    can_give_back = False
    """Whether the stock tool loses little by getting the work back once the bitcode is there."""

    @abstractmethod
    def get_bitcode(self, scratch: Scratch, meanwhile: Callable[[], None]) -> list[Module]: ...

    @abstractmethod
    def put_back(self, results: Sequence[Result], compile_again: Compile) -> int:
        """Finish the command with one result for each module, and return the exit status."""

    def overlap(self) -> None:  # noqa: B027
        """Start what can run while the modules are compiled."""

    def second_try(self, module: Module, error: ParpmError) -> Module | None:
        return None

    def finish_with_stock_tool(self, refusal: Refusal) -> int:
        """The exit status, if the tool can carry on from where it is. Otherwise it gets the whole command again."""
        raise refusal

    def fail(self, error: ParpmError) -> int:
        """The exit status, if the tool can put the error into its own words."""
        raise error

    def has_shown(self, said: Diagnostic) -> bool:
        return False
