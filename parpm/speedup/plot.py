"""Speed-up against cores, as SVG."""

import math
from collections.abc import Mapping

import pygal
from pygal.style import CleanStyle


def scaling_plot(title: str, against: str, curves: Mapping[str, Mapping[int, float]]) -> bytes:
    """`curves` maps each line's label to its speed-up by number of cores."""
    cores = sorted({count for curve in curves.values() for count in curve})
    top = 1.15 * max(1, *(speed_up for curve in curves.values() for speed_up in curve.values()))
    labels = {"title": _printable(title), "x_title": "cores", "y_title": f"speed-up against {against}"}
    # Without scripts, which it would fetch from the web.
    chart = pygal.XY(**labels, width=640, height=400, range=(0, top), js=[], no_prefix=True, style=CleanStyle)
    chart.x_labels = [{"value": math.log2(count), "label": str(count)} for count in cores]
    for label, curve in curves.items():
        chart.add(label, [(math.log2(count), speed_up) for count, speed_up in curve.items()])
    ideal = (1 + step * (min(cores[-1], top) - 1) / 50 for step in range(51))
    chart.add("one for each core", [(math.log2(count), count) for count in ideal], show_dots=False)
    return bytes(chart.render())


def _printable(text: str) -> str:
    """XML has no way to write control characters or bytes that are not UTF-8."""
    return "".join(character if character.isprintable() else "?" for character in text)
