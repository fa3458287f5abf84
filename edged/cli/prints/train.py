"""`edged train`: fit the PNN and the cascade to a site's own prints."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from edged.api.errors import BadRequestError
from edged.api.settings import Settings
from edged.cli import options
from edged.cli.access import reach, refuse_converting
from edged.cli.output import complain, progress, say, show_json, show_table
from edged.cli.prints.fitted import gallery_basis

if TYPE_CHECKING:
    from edged.jobs.tuning import SitePrint

INSTALL_SECONDS = 4 * 3600
"""Seconds to wait for `install`, which indexes every stored print again, at a few milliseconds each."""
FIGURES = {
    "error": "class error",
    "error_with_rejects": "class error, a tenth rejected",
    "mates_lost": "mates lost at hit rate 0.99",
    "strangers_kept": "strangers kept",
}


def train(
    source: Annotated[
        Path | None, Argument(metavar="MANIFEST.csv|FOLDER", help="Prints with classes, or several of each finger.")
    ] = None,
    fit: Annotated[
        Literal["pnn", "cascade", "both"] | None, Option(help="What to fit. By default, whatever the prints allow.")
    ] = None,
    grid: Annotated[Literal["learned", "equal", "unequal"], Option(help="What the PNN reads.")] = "learned",
    features: Annotated[
        Literal["learned", "histograms", "triplets", "quadruplets"], Option(help="What the cascade projects.")
    ] = "learned",
    lines: Annotated[Literal["random", "pca", "lda", "all"] | None, Option(help="The lines to choose among.")] = None,
    windows: Annotated[Literal["spread", "widest"] | None, Option(help="How a line's window is learned.")] = None,
    stages: Annotated[int | None, Option(min=1, max=100, help="Stop the cascade after this many lines.")] = None,
    seed: Annotated[int, Option(min=0, help="Of the split and the random lines.")] = 0,
    dry_run: Annotated[bool, Option("--dry-run", help="Report, and install nothing.")] = False,
    force: Annotated[bool, Option("--force", help="Install even what did worse on the held-out prints.")] = False,
    reset: Annotated[bool, Option("--reset", help="Go back to the PNN and cascade that each release ships.")] = False,
    *,
    sensor: options.Sensor,
    target: options.Target,
    json: options.Json = False,
) -> None:
    """Fit the pattern classifier and the cascade to a site's prints, and install them if they do no worse."""
    import numpy as np

    from edged.formats.sheets import manifest
    from edged.jobs import open_executor, tuning
    from edged.jobs.evaluation.samples import extract_rows

    settings = target.settings()
    if reset == (source is not None):
        raise BadRequestError("Give either a manifest or folder of prints, or --reset.")
    if source is None:
        _reset(settings, dry_run, json)
        return
    if dry_run:
        refuse_converting(settings)
    dice = np.random.default_rng(seed)
    rows = manifest.rows(source)
    subjects = tuning.some_subjects([row.subject for row in rows], dice)
    rows = [row for row in rows if row.subject in subjects]
    basis = gallery_basis(settings)
    defaults = sensor.defaults(settings)
    with open_executor(None) as jobs:
        extracted = progress(extract_rows(rows, defaults, basis, jobs), len(rows), "Extracting")
        samples = [sample for group in extracted for sample in group]
    refused = [{"path": str(s.row.path), "message": s.error.message} for s in samples if s.error]
    if refused:
        complain(f"{len(refused):,} prints are left out, such as {refused[0]['path']}: {refused[0]['message']}")
    prints = tuning.site_prints(samples, basis.model, dice)
    usable = _usable(prints, fit, {"pnn": tuning.labelled, "cascade": partial(tuning.repeated, kind=features)})

    results, fitted, classifier = {}, {}, basis.classifier
    if chosen := usable.get("pnn"):
        tuned = tuning.tune_classifier(chosen, None if grid == "learned" else grid, dice)
        before, after = (tuning.judge_classifier(each, chosen) for each in (classifier, tuned))
        results["pnn"] = tuning.comparison(before, after, chosen)
        if force or not results["pnn"]["worse"]:
            fitted["classifier"], classifier = tuned.to_bytes(), tuned
    if chosen := usable.get("cascade"):
        cascade = tuning.tune_cascade(chosen, features, dice, lines, windows, stages)
        before, after = (tuning.judge_cascade(each, classifier, chosen) for each in (basis.cascade, cascade))
        results["cascade"] = tuning.comparison(before, after, chosen)
        if force or not results["cascade"]["worse"]:
            fitted["cascade"] = cascade.to_bytes()
    for result in results.values():
        result["installed"] = not dry_run and (force or not result["worse"])
    if fitted and not dry_run:
        _install(settings, fitted)
    if json:
        show_json(results | {"refused": refused})
    else:
        _show(results)


def _usable(
    prints: "list[SitePrint]", fit: str | None, choosers: "dict[str, Callable[[list[SitePrint]], list[SitePrint]]]"
) -> "dict[str, list[SitePrint]]":
    """The prints for each part to fit. A part that was not asked for by name may be skipped, with its reason."""
    usable, lacking = {}, []
    for part, choose in choosers.items():
        try:
            if fit in (None, "both", part):
                usable[part] = choose(prints)
        except BadRequestError as error:
            lacking.append(error.message)
    if lacking and (fit or not usable):
        raise BadRequestError(" ".join(lacking), reason="too_few_fingers")
    for message in lacking:
        complain(f"Skipped: {message}")
    return usable


def _install(settings: Settings, fitted: dict[str, Any]) -> None:
    with reach(settings, create=True, timeout=INSTALL_SECONDS) as gallery:
        gallery.call("install", **fitted)


def _reset(settings: Settings, dry_run: bool, json: bool) -> None:
    if not dry_run:
        _install(settings, {"reset": True})
    if json:
        show_json({part: {"installed": not dry_run} for part in ("pnn", "cascade")})
    else:
        say(f"{'Would install' if dry_run else 'Installed'} the shipped PNN and cascade.")


def _show(results: dict[str, dict[str, Any]]) -> None:
    rows = [
        (part, FIGURES[figure], f"{result['before'][figure]:.1%}", f"{after:.1%}", f"{result['held_out_prints']:,}")
        for part, result in results.items()
        for figure, after in result["after"].items()
    ]
    show_table(("part", "figure", "before", "after", "held-out prints"), rows)
    for part, result in results.items():
        name = part.upper() if part == "pnn" else part
        if result["installed"]:
            say(f"Installed the new {name}.")
        elif result["worse"]:
            say(f"Kept the old {name}: the new one did worse. --force installs it all the same.")
        else:
            say(f"Did not install the new {name}: this is a dry run.")
