"""A call of rustc, as far as it can be read without starting any program."""

import os

from parpm.frontends.command import Command
from parpm.frontends.rustc.invocation import BEHIND_WRAPPER, Invocation
from parpm.frontends.rustc.source_size import reaches
from parpm.frontends.settings import Settings
from parpm.frontends.split_policy import Source
from parpm.support.errors import ParpmError
from parpm.support.settings import is_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    from parpm.frontends.step import Step


class RustcCall(Command):
    role = "rustc"

    def __init__(self, words: list[str], settings: Settings) -> None:
        # Without rustc's own pipeline, the crate would not be finished.
        settings.passes = None
        if BEHIND_WRAPPER in os.environ:
            settings.rustc_wrapper = None
        super().__init__(words, settings)
        self.stock = [settings.rustc_wrapper, *words] if settings.rustc_wrapper else words

    def triage(self) -> None:
        # A build may have no step that would load them.
        for plugin in filter(is_path, self.settings.plugins):
            if not os.path.exists(plugin):
                raise ParpmError(f"cannot load the plugin: {plugin} does not exist")
        self._invocation = invocation = Invocation(self.words[1:])
        if not invocation.merges_crates:
            self.policy.check_source(Source(lambda size: reaches(invocation.root, size)))
        invocation.check_honoured()
        if invocation.has_debug_info:
            self.policy.check_rust_with_debug_info()

    def step(self) -> "Step":
        # Deferred: most calls need none of it.
        from parpm.frontends.rustc.steps import ArchiveStep, LinkStep
        from parpm.frontends.rustc.wrapper import call_through_wrapper

        if self.settings.rustc_wrapper:
            call_through_wrapper(self.settings.rustc_wrapper, self.words, self.settings)
        if marker := os.environ.get(BEHIND_WRAPPER):
            os.close(os.open(marker, os.O_CREAT))
        return (ArchiveStep if self._invocation.archive else LinkStep)(self.words, self._invocation, self.settings)
