"""The report's charts, as SVG, drawn from an evaluation's JSON alone."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from edged.jobs.evaluation.figures import Section

BLUE, ORANGE, GREY = "#0b63b8", "#d55e00", "#7a7a7a"
_STYLE: dict[Any, Any] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "lines.markersize": 4,
    "svg.hashsalt": "edged",
}
_PERCENT = FuncFormatter(lambda share, _: f"{np.format_float_positional(100 * share, 3, fractional=False, trim='-')}%")


def draw(results: Section) -> dict[str, str]:
    """The charts that the results have a section for, by name."""
    return {name: _svg(chart, results[part]) for name, (part, chart) in _CHARTS.items() if results[part]}


def _svg(chart: Callable[[Axes, Section], None], section: Section) -> str:
    with rc_context(_STYLE):
        figure = Figure(figsize=(5.2, 3.6), layout="constrained")
        chart(figure.subplots(), section)
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def _shares(axes: Axes, across: str, up: str, percent: str = "xy") -> None:
    axes.set(xlabel=across, ylabel=up)
    for axis in (getattr(axes, f"{name}axis") for name in percent):
        axis.set_major_formatter(_PERCENT)
        axis.set_minor_formatter(NullFormatter())


def _from_zero(axes: Axes, errors: Any) -> None:
    """A run with no errors lies along the bottom, a little above the frame."""
    top = max(1.1 * max(errors, default=0), 0.01)
    axes.set_ylim(-0.02 * top, top)


def _tradeoff(axes: Axes, curve: Section, trials: int) -> None:
    """Draws misses against false matches. No false match at all is drawn at the left edge, at half of one."""
    least = 0.5 / trials
    false_matches = np.maximum([1, *curve["false_matches"]], least)
    axes.step(false_matches, [curve["missed"][0], *curve["missed"]], color=BLUE, where="pre")
    axes.set(xscale="log", xlim=(least, 1))
    _from_zero(axes, curve["missed"])


def _det(axes: Axes, section: Section) -> None:
    _tradeoff(axes, section["det"], section["impostor_pairs"])
    _shares(axes, "False match rate", "Mates missed")


def _open_set(axes: Axes, section: Section) -> None:
    _tradeoff(axes, section["open_set"], section["probes"])
    _shares(axes, "Strangers matched to somebody", "Enrolled fingers missed")


def _calibration(axes: Axes, section: Section) -> None:
    asked, observed = (np.array(section["calibration"][name]) for name in ("asked", "observed"))
    least = min(asked.min(initial=0.1), observed[observed > 0].min(initial=0.1)) / 1.5
    axes.plot([least, 1], [least, 1], "--", color=GREY, linewidth=1, label="as asked")
    axes.plot(asked[observed > 0], observed[observed > 0], "o-", color=BLUE, label="observed")
    axes.plot(asked[observed == 0], np.full(np.sum(observed == 0), least), "v", color=BLUE, label="none observed")
    axes.set(xscale="log", yscale="log")
    axes.legend()
    _shares(axes, "False match rate asked for", "Observed")


def _ranks(axes: Axes, section: Section) -> None:
    found = section["found_by_rank"]
    axes.plot(range(1, len(found) + 1), found, "o-", color=BLUE)
    axes.set(xticks=range(1, len(found) + 1), ylim=(min(found[0] - 0.01, 0.97), 1.002))
    _shares(axes, "Candidates looked at", "Mates found", "y")


def _penetration(axes: Axes, section: Section) -> None:
    ranked, filtered = section["ranked"], section["filtered"]
    axes.step(ranked["penetration"], ranked["hit"], color=BLUE, where="post", label="ranked list")
    axes.plot(filtered["penetration"], filtered["hit"], "o-", color=ORANGE, label="bins and windows")
    axes.set(xscale="log")
    axes.legend()
    _shares(axes, "Share of the gallery kept (penetration)", "Mates kept (hit rate)")


def _stages(axes: Axes, section: Section) -> None:
    axes.plot(section["by_stage"]["hit"], color=BLUE, label="mates")
    axes.plot(section["by_stage"]["penetration"], color=ORANGE, label="gallery")
    axes.set_ylim(0, 1.03)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    _shares(axes, "Projection windows passed, after the class bins", "Kept", "y")


def _quality(axes: Axes, section: Section) -> None:
    axes.plot(section["rejected"], section["missed"], color=BLUE)
    _from_zero(axes, section["missed"])
    _shares(axes, "Pairs set aside, poorest quality first", "Mates missed")


def _rejection(axes: Axes, section: Section) -> None:
    axes.plot(section["rejected"], section["error"], color=BLUE)
    _from_zero(axes, section["error"])
    _shares(axes, "Prints rejected, least confident first", "Class error")


def _timings(axes: Axes, section: Section) -> None:
    medians, slow = ([times[name] for times in section.values()] for name in ("median_ms", "p95_ms"))
    labels = [f"{stage}: {median:.2f}" for stage, median in zip(section, medians, strict=True)]
    axes.barh(labels, medians, color=BLUE, label="median")
    axes.plot(slow, labels, "|", color=ORANGE, markersize=14, markeredgewidth=2, label="95th percentile")
    axes.invert_yaxis()
    axes.grid(False, axis="y")
    axes.set_xlabel("Milliseconds")
    axes.legend()


_CHARTS: dict[str, tuple[str, Callable[[Axes, Section], None]]] = {
    "det": ("verification", _det),
    "calibration": ("verification", _calibration),
    "quality": ("quality", _quality),
    "ranks": ("identification", _ranks),
    "open_set": ("identification", _open_set),
    "penetration": ("index", _penetration),
    "stages": ("index", _stages),
    "rejection": ("patterns", _rejection),
    "timings": ("timings", _timings),
}
