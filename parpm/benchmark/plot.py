"""Speed-up against cores, as SVG."""

import io
from collections.abc import Mapping

import matplotlib
from matplotlib.figure import Figure


def scaling_plot(title: str, against: str, curves: Mapping[str, Mapping[int, float]]) -> bytes:
    """`curves` maps each line's label to its speed-up by number of cores."""
    cores = sorted({count for curve in curves.values() for count in curve})
    # Without parse_math, a file name with two dollar signs would be read as a formula.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "parpm", "text.parse_math": False}):
        figure = Figure(figsize=(6.4, 4), layout="constrained")
        axes = figure.subplots()
        for label, curve in curves.items():
            axes.plot(list(curve), list(curve.values()), marker="o", label=label)
        top = 1.15 * max(1, *(speed_up for curve in curves.values() for speed_up in curve.values()))
        ideal = [1 + step * (cores[-1] - 1) / 200 for step in range(201)]
        axes.plot(ideal, ideal, linestyle=":", color="grey", label="one for each core")
        axes.set_xscale("log", base=2)
        axes.set_xticks(cores, map(str, cores))
        axes.minorticks_off()
        axes.set(title=_printable(title), xlabel="cores", ylabel=f"speed-up against {against}", ylim=(0, top))
        axes.grid(alpha=0.3)
        axes.legend()
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()


def _printable(text: str) -> str:
    """XML has no way to write control characters or bytes that are not UTF-8."""
    return "".join(character if character.isprintable() else "?" for character in text)
