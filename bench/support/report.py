"""Print results as tables."""

import statistics
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from bench.corpus.program import HEADLINE


def progress(message: str) -> None:
    Console(stderr=True, markup=False, highlight=False, soft_wrap=True).print(message, style="dim")


def print_table(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]], note: str = "") -> None:
    table = Table(title=title, caption=note, box=box.SIMPLE_HEAD, title_justify="left", caption_justify="left")
    for index, column in enumerate(columns):
        table.add_column(column, justify="right" if index else "left", no_wrap=True)
    for row in rows:
        table.add_row(*row)
    # A narrow terminal wraps lines; rich would cut digits off instead.
    Console(width=160, markup=False, highlight=False).print(table)


def change(ratio: float) -> str:
    return f"{ratio - 1:+.2%}"


def paired_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> float:
    """The median of each round's ratio, which a machine whose speed drifts disturbs less than a ratio of medians."""
    return statistics.median(above / below for above, below in zip(numerators, denominators, strict=True))


def headline_mean(ratios: dict[str, float]) -> float | None:
    """Return the geometric mean over the four headline programs, or None unless all were measured."""
    if any(program.name not in ratios for program in HEADLINE):
        return None
    return statistics.geometric_mean(ratios[program.name] for program in HEADLINE)
