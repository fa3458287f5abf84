"""Print the figures of the real sets that fit nothing: errors, the meaning of scores, classes and windows."""

import argparse
from dataclasses import dataclass
from itertools import groupby

import cv2
import numpy as np

from edged import formats
from edged.api.errors import PoorQualityError
from edged.core.template import ANGLE, Template, X, Y
from edged.engine.prints.probes import Probe
from edged.engine.stopwatch import Stopwatch
from edged.extraction.extractor import extract, from_minutiae
from edged.index.columns import Basis, Columns
from edged.jobs.evaluation.rates import REFUSED, Tradeoff
from edged.matching.matcher import Matcher
from edged.pattern import CLASSES, bins
from edged.pattern.classes import error_rate
from tools.data import PRINTS, Sample, samples
from tools.measure.scores import table

VENDOR = PRINTS / "formats/minutiae/secugen"
VENDOR_SIZE = (300, 400)
"""Its records were made from prints resized to this."""
HIT_RATE = 0.99


@dataclass(frozen=True)
class Prints:
    samples: list[Sample]
    probes: list[Probe | None]
    """None if refused."""

    @classmethod
    def of(cls, chosen: list[Sample], template_of) -> "Prints":
        def probe(sample: Sample) -> Probe | None:
            try:
                return Probe.of(template_of(sample), 0, Basis.default(), Stopwatch())
            except PoorQualityError:
                return None

        return cls(chosen, [*map(probe, chosen)])

    def scores(self, others: "Prints") -> np.ndarray:
        scores = np.full((len(self.probes), len(others.probes)), REFUSED)
        usable = [index for index, other in enumerate(others.probes) if other]
        for row, probe in zip(scores, self.probes, strict=True):
            if probe:
                row[usable] = Matcher.default().scores(probe.template, [others.probes[i].template for i in usable])
        return scores


def image(sample: Sample) -> Template:
    return extract(formats.read(sample.path.read_bytes(), dpi=sample.dpi)[0].image, Basis.default().model)


def vendor_record(sample: Sample) -> Template:
    minutiae = formats.read((VENDOR / sample.source / f"{sample.path.stem}.iso").read_bytes(), dpi=500)[0].minutiae
    across, down = np.divide(cv2.imread(str(sample.path)).shape[1::-1], VENDOR_SIZE) * 500 / sample.dpi
    minutiae[:, [X, Y]] *= across, down
    minutiae[:, ANGLE] = np.arctan2(down * np.sin(minutiae[:, ANGLE]), across * np.cos(minutiae[:, ANGLE])) % (
        2 * np.pi
    )
    return from_minutiae(minutiae)


def overstatement(impostors: np.ndarray, levels: tuple[int, ...]) -> list[str]:
    ratios = (np.mean(impostors >= level) * 10 ** (level / 10) for level in levels)
    return [*(f"{ratio:.2f}" for ratio in ratios), f"{impostors.max():.0f}"]


def errors(prints: Prints, enrolled: Prints) -> list[str]:
    scores, fingers = prints.scores(enrolled), np.array([sample.finger for sample in prints.samples])
    same = fingers[:, None] == fingers
    genuine, impostors = scores[same & ~np.eye(len(same), dtype=bool)], scores[~same]
    tradeoff = Tradeoff.of(genuine, impostors)
    shares = (tradeoff.equal_error, tradeoff.misses_at(1e-3), np.mean(genuine < 50), np.mean(genuine < 90))
    return [*(f"{100 * share:.2f}" for share in shares), *overstatement(impostors, (20, 30))]


def narrowing(prints: Prints) -> list[str]:
    """Mates lost and strangers kept by bins and windows, over every pair."""
    columns = Columns.joined([probe.columns for probe in prints.probes if probe])
    fingers = np.array([sample.finger for sample, probe in zip(prints.samples, prints.probes, strict=True) if probe])
    posteriors, placed, cascade = columns.posteriors.astype(np.float32), columns.placement, Basis.default().cascade
    kept = np.array([bins(posteriors, each, HIT_RATE) for each in posteriors])
    kept &= np.array([cascade.survivors(placed, placed[[row]], HIT_RATE) for row in range(len(kept))])
    same = fingers[:, None] == fingers
    return [
        f"{100 * share:.1f}" for share in (1 - kept[same & ~np.eye(len(same), dtype=bool)].mean(), kept[~same].mean())
    ]


def classes(prints: Prints) -> None:
    usable = [(sample, probe) for sample, probe in zip(prints.samples, prints.probes, strict=True) if probe]
    posteriors = np.array([probe.columns.posteriors[0] for _, probe in usable], np.float32)
    labels = np.array([CLASSES.index(sample.pattern) for sample, _ in usable])
    whole, rejecting = (error_rate(posteriors, labels, rejected) for rejected in (0, 0.1))
    print(f"Classes of {len(usable)} prints: error {whole:.1%}, and {rejecting:.1%} with a tenth rejected\n")


def strangers() -> None:
    """Every second person's fingers against the others'. A subject's name starts with the person's number."""
    found = samples(folder=PRINTS / "strangers")
    enrolled = set(sorted({each.subject.split("-")[0] for each in found})[::2])
    sides = ([each for each in found if (each.subject.split("-")[0] in enrolled) == side] for side in (False, True))
    halves = (Prints.of(side, image) for side in sides)
    scores = Prints.scores(*halves)
    scores = scores[scores > REFUSED]
    levels = (20, 30, 40, 50)
    table(["Pairs of strangers", *map(str, levels), "Highest"], [[f"{len(scores):,}", *overstatement(scores, levels)]])


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    rows = []
    for source, chosen in groupby(samples(folder=PRINTS / "test"), lambda sample: sample.source):
        prints = Prints.of([*chosen], image)
        if prints.samples[0].pattern:
            classes(prints)
        rows.append([source, *errors(prints, prints), *narrowing(prints)])
        if (VENDOR / source).is_dir():
            rows.append([f"{source}, records", *errors(prints, Prints.of(prints.samples, vendor_record)), "", ""])
    missed = ["Missed % at 0.1%", "At 50", "At 90"]
    table(["Set", "EER %", *missed, "Over stated at 20", "At 30", "Highest", "Mates lost %", "Strangers kept %"], rows)
    strangers()


if __name__ == "__main__":
    main()
