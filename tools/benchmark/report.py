"""The tables and the plot."""

import subprocess
from pathlib import Path

import numpy as np

from edged import formats
from edged.extraction.extractor import describe, extract
from edged.extraction.model import Model
from tools.benchmark.measuring import EDGED, Prints, milliseconds, nbis_extractor, table
from tools.benchmark.operations import Measured

INTERFACES = ("wire", "HTTP", "Python", "command")


class Peer:
    """NBIS's times in milliseconds on one set."""

    def __init__(self, prints: Prints) -> None:
        extractor = nbis_extractor()
        found = []
        self.extraction = float(np.median(milliseconds(lambda data: found.append(extractor(data)), prints.originals)))
        # Half the set apart they are strangers, as nearly all of a search is. NBIS is far slower on mates.
        pairs = zip(found, found[len(found) // 2 :], strict=False)
        self.comparison = float(np.mean(milliseconds(lambda pair: pair[0].compare(pair[1]), pairs)))

    def search(self, prints: int) -> float:
        return self.extraction + prints * self.comparison


def extraction(sets: list[Prints]) -> str:
    model = Model.default()

    def ours(mate: tuple[str, dict]) -> None:
        (capture,) = formats.read(**mate[1])
        describe(extract(capture.image, model), model)

    rows = []
    for prints in sets:
        milliseconds(ours, prints.mates[:3])
        median = float(np.median(milliseconds(ours, prints.mates)))
        peer = Peer(prints).extraction
        rows.append((prints.name, median, peer, median / peer))
    return table(("Image", "edged ms", "NBIS ms", "edged / NBIS"), rows)


def operations(galleries: list[Measured]) -> str:
    """The smallest gallery and the largest, side by side."""
    ends = galleries[:1] + galleries[1:][-1:]
    columns = [f"{interface}, {gallery.prints:,}" for gallery in ends for interface in INTERFACES]
    rows = [
        (*row, *(float(np.median(gallery.times[row][interface])) for gallery in ends for interface in INTERFACES))
        for row in sorted(ends[0].times, key=lambda row: (not row[1], row[0]))
    ]
    helping = milliseconds(lambda _: subprocess.run([*EDGED, "--help"], capture_output=True, check=True), range(10))
    return table(("Operation", "Image", *columns), rows) + f"\n`edged --help` takes {np.median(helping):.0f} ms.\n"


def _searches(gallery: Measured, prints: Prints) -> tuple[float, float]:
    mates, strangers = (gallery.times[name, prints.name]["wire"] for name in ("identify", "identify a stranger"))
    return float(np.median(mates)), float(np.quantile(strangers, 0.95))


def scaling(galleries: list[Measured], prints: Prints, peer: Peer) -> str:
    rows = []
    for gallery in galleries:
        mate, stranger = _searches(gallery, prints)
        ratios = (mate / peer.extraction, stranger / peer.extraction)
        rows.append((gallery.prints, mate, ratios[0], stranger, ratios[1], peer.search(gallery.prints) / 1000))
    columns = ("Prints", "Mate, median ms", "NBIS extractions", "Stranger, p95 ms", "NBIS extractions", "NBIS search s")
    return table(columns, rows)


def sizing(galleries: list[Measured]) -> str:
    rows = [
        (
            each.prints,
            each.private_megabytes,
            each.disk_bytes / each.prints / 1000,
            each.ready_seconds,
            each.cold_command_seconds,
        )
        for each in galleries
    ]
    return table(
        ("Prints", "Private memory MB", "Disk KB a print", "Ready after s", "`identify` with no daemon s"), rows
    )


def plot(galleries: list[Measured], prints: Prints, peer: Peer, path: Path) -> None:
    from matplotlib.figure import Figure

    sizes = [gallery.prints for gallery in galleries]
    mates, strangers = zip(*(_searches(gallery, prints) for gallery in galleries), strict=True)
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    axes.loglog(sizes, [peer.search(size) for size in sizes], "--", color="grey", label="NBIS, one core (computed)")
    axes.loglog(sizes, strangers, "s-", label="edged, stranger, 95th percentile")
    axes.loglog(sizes, mates, "o-", label="edged, enrolled finger, median")
    axes.set(xlabel="Prints in the gallery", ylabel="Milliseconds for one identification")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=100)
