"""Structured logs on standard error. Silent until `configure` is called, and until then structlog is not imported."""

import sys
from typing import Any, Literal

LogFormat = Literal["text", "json"]

_logger: Any = None


def configure(verbosity: int, log_format: LogFormat) -> None:
    """Verbosity 1 logs stages and faults, and 2 every job."""
    global _logger
    if verbosity == 0:
        return

    import structlog

    as_text = structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty())
    _logger = structlog.wrap_logger(
        structlog.PrintLogger(sys.stderr),
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.JSONRenderer() if log_format == "json" else as_text,
        ],
        wrapper_class=structlog.make_filtering_bound_logger("info" if verbosity == 1 else "debug"),
    )


def info(event: str, **fields: object) -> None:
    if _logger is not None:
        _logger.info(event, **fields)


def debug(event: str, **fields: object) -> None:
    if _logger is not None:
        _logger.debug(event, **fields)
