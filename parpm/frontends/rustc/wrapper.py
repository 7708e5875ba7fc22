"""Puts parpm behind the user's own RUSTC_WRAPPER, so that it sees the command as that wrapper leaves it."""

import os
import shlex
import sys
from typing import NoReturn

from parpm.frontends.command import ToolEnded
from parpm.frontends.rustc.invocation import BEHIND_WRAPPER
from parpm.frontends.scratch import temporary_folder, write_script
from parpm.frontends.settings import Settings
from parpm.frontends.stock import cannot_run
from parpm.support.children import child, exit_status
from parpm.support.errors import ParpmError


def call_through_wrapper(wrapper: str, words: list[str], settings: Settings) -> NoReturn:
    with temporary_folder() as folder:
        # A wrapper may tell the kind of compiler by its name.
        rustc, compiled = folder / "bin" / os.path.basename(words[0]), folder / "compiled"
        call = shlex.join([sys.executable, "-P", "-m", "parpm", "rustc", words[0]])
        write_script(rustc, f'export {BEHIND_WRAPPER}={shlex.quote(str(compiled))}\nexec {call} "$@"')
        command = [wrapper, str(rustc), *words[1:]]
        try:
            with child(command, close_fds=False) as process:
                status = process.wait()
        except OSError as error:
            raise cannot_run(command, "wrapper", error) from error
        if settings.changes_code and status == 0 and not compiled.exists():
            raise ParpmError(f"cannot apply the plugins or LLVM options: {wrapper} did not hand the crate on")
    raise ToolEnded(exit_status(status))
