"""The flow of one command of a build, for every tool that parpm stands in for."""

from parpm.frontends.command import Command, ToolEnded
from parpm.frontends.refusals import FAULT, SURROUNDINGS, Refusal
from parpm.frontends.settings import load_settings
from parpm.frontends.stock import note_stock_run, run_stock
from parpm.support.errors import ParpmError
from parpm.support.settings import setting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn


def drive(front_end: type[Command], words: list[str]) -> int:
    """The exit status. Does not return if the stock tool gets the whole command."""
    command = front_end(words, load_settings())
    try:
        _triage(command)
        # Deferred: a small command needs none of it.
        from parpm.frontends.back_end import back_end_for

        step = command.step()
        with back_end_for(command, step) as back_end:
            try:
                modules = step.get_bitcode(back_end.scratch, back_end.warm_up)
                if step.can_give_back:
                    command.policy.check_module(sum(len(each.source.data) for each in modules), back_end.has_spare_core)
                step.overlap()
                results = back_end.compile(modules)
                status = step.put_back(results, lambda module: back_end.compile([module])[0])
            except ParpmError as error:
                return step.fail(error)
            except Refusal as refusal:
                _check_nothing_is_lost(command, refusal)
                status = step.finish_with_stock_tool(refusal)
                note_stock_run(command, refusal, status)
                return status
            back_end.report(results, status)
            return status
    except ToolEnded as ended:
        return ended.status
    except (ParpmError, BrokenPipeError):
        raise
    except Exception as error:
        obstacle = _as_refusal(error)
    _step_aside(command, obstacle)


def refuse_early(front_end: type[Command], words: list[str]) -> None:
    """The start of `drive`, for before the command line is imported. Returns unless the stock tool takes over."""
    try:
        command = front_end(words, load_settings())
        try:
            _triage(command)
        except Refusal as refusal:
            _step_aside(command, refusal)
    except Exception:  # `drive` repeats these steps, and reports their failure.
        return


def _triage(command: Command) -> None:
    command.triage()
    command.policy.check_wanted()


def _step_aside(command: Command, refusal: Refusal) -> "NoReturn":
    _check_nothing_is_lost(command, refusal)
    run_stock(command, refusal)


def _check_nothing_is_lost(command: Command, refusal: Refusal) -> None:
    if command.settings.changes_code and refusal.cause.loses_passes:
        raise ParpmError(f"cannot apply the plugins, passes or LLVM options that were asked for: {refusal}") from None


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    # Short of memory, Python cannot load a library or start a thread.
    is_lack = isinstance(error, MemoryError | ImportError | OSError | RuntimeError | SystemError | ExceptionGroup)
    if setting("strict"):
        raise error
    return Refusal(SURROUNDINGS if is_lack else FAULT, f"parpm failed: {error!r:.200}")
