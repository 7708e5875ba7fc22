"""Gives a command to rustc unchanged, through the user's own wrapper if there is one."""

from parpm.frontends.plain import run_plain
from parpm.frontends.settings import Settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn


def run_plain_rustc(command: list[str], reason: object, settings: Settings) -> "NoReturn":
    run_plain([settings.rustc_wrapper, *command] if settings.rustc_wrapper else command, str(reason), settings, "rustc")
