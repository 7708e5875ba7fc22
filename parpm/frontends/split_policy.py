"""The one decision whether a build's command is worth splitting. A wrong one costs time and nothing else.

By default it rests on the command's input alone, so that the same command always gives the same bytes.
"""

from parpm.frontends.history import last_cost
from parpm.frontends.refusals import BUSY, DEBUG_INFO, LITTLE_GAIN, NOT_OPTIMISED, SMALL, STOCK, Refusal
from parpm.frontends.settings import Settings
from parpm.support.settings import setting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# Seconds on one core. Looking at a module that turns out small costs about a tenth of that.
_WORTH_A_LOOK = 1.5
# A short source makes a large module out of templates. Every shard repeats the many small functions that it inlines,
# so the module must be this many times `min_size` for the gain to outweigh the extra processor time.
_TEMPLATES_FACTOR = 5


class Source:
    """What a front end can tell of its source files. Without one, as in a link, only the module's size counts."""

    def __init__(
        self,
        reaches: "Callable[[int], bool]",
        *,
        may_instantiate: "Callable[[], bool]" = lambda: False,
    ) -> None:
        self.reaches, self.may_instantiate = reaches, may_instantiate


class SplitPolicy:
    """Refuses the commands that are not worth splitting. With the user's plugins or passes, all are worth it."""

    def __init__(self, words: list[str], settings: Settings) -> None:
        self._words, self._settings = words, settings
        self._is_short = False

    @property
    def expects_split(self) -> bool:
        """Whether workers should start before the module is there."""
        return not self._is_short

    def check_wanted(self) -> None:
        if setting("stock"):
            raise Refusal(STOCK, "the stock tool was asked for")

    def check_level(self, is_optimised: bool, message: str) -> None:
        if not is_optimised and not self._settings.changes_code:
            raise Refusal(NOT_OPTIMISED, message)

    def check_source(self, source: Source) -> None:
        settings = self._settings
        self._is_short = not source.reaches(settings.min_size)
        if settings.changes_code or not self._is_short:
            return
        if not settings.reproducible and settings.history and (cost := last_cost(self._words)):
            if not cost[1] and cost[0] < _WORTH_A_LOOK:
                raise Refusal(SMALL, "it was quick last time")
        elif not source.may_instantiate():
            raise Refusal(SMALL, "the source is small")

    def check_rust_with_debug_info(self) -> None:
        """Refuse Rust with debug information: parpm's work on its many inlined functions outlasts all of rustc's."""
        if self._settings.min_size and not self._settings.changes_code:
            raise Refusal(DEBUG_INFO, "rustc is faster with debug information")

    def check_module(self, size: int, has_spare_core: "Callable[[], bool]") -> None:
        """`size` is that of its bitcode."""
        settings = self._settings
        if settings.changes_code:
            return
        if size < settings.min_size:
            raise Refusal(SMALL, "the module is small")
        if self._is_short and settings.reproducible and size < settings.min_size * _TEMPLATES_FACTOR:
            raise Refusal(LITTLE_GAIN, "the source is short, and its module is not large")
        if self._is_short and not settings.reproducible and not has_spare_core():
            raise Refusal(BUSY, "no core is free")
