"""Whether made-up prints get as far through a search as real strangers' do."""

import numpy as np

from edged.cli.output import show_table
from edged.index.columns import Basis, Columns
from edged.index.lists import Lists
from edged.index.narrowing import narrow
from edged.index.postings import NUMBER_AT, NUMBERS
from edged.index.ranking import Effort
from edged.index.sift import hits_in
from edged.index.visits import NUMBER
from edged.index.vote import vote
from edged.matching.matcher import Matcher
from tools.fill.donors import Donor
from tools.fill.strangers import Strangers

PROBES = 200
MATCHED_PROBES = 40
QUANTILES = (0.99, 0.999, 0.9999)
STAGES = ("Weight of hits", "Vote", "Matcher score")
MEANS = ("Minutiae posted", "Postings visited a print", "Hits a print", "% past bins and windows")


def compare(held_out: list[Donor], real: list[Donor], strangers: Strangers) -> None:
    probes = held_out[:: max(len(held_out) // PROBES, 1)]
    made_up = strangers.batch(range(len(real)))
    figures = (
        _hardness(probes, [donor.probe.template for donor in real], Columns.joined([d.probe.columns for d in real])),
        _hardness(probes, [stored.template for stored in made_up.prints], made_up.columns),
    )
    names = [f"{stage} at {100 * share:g}%" for stage in STAGES for share in QUANTILES]
    print(f"{len(probes)} held-out probes against {len(real):,} prints of each kind")
    show_table(("", "real", "made up"), zip([*MEANS, *names], *figures, strict=True))


def _hardness(probes: list[Donor], records: list[bytes], columns: Columns) -> list[float]:
    """The MEANS, then the quantiles of each stage's scores, as in a search of a million."""
    basis = Basis.default()
    lists = Lists.of(columns.words, columns.counts)
    queries = [donor.query for donor in probes]
    visited = [Effort.among(10**6).visits(query, basis.centroids) for query in queries]
    hits = [hits_in(lists.starts, lists.postings, each) for each in visited]
    counts = (
        [len(lists.postings)],
        [np.diff(lists.starts)[each[:, NUMBER]].sum() for each in visited],
        [len(each) for each in hits],
        [100 * narrow([columns], donor.probe.columns, basis, 0.99).in_windows for donor in probes],
    )
    stages = (
        [np.bincount(each >> NUMBER_AT & NUMBERS - 1, each & 255, len(columns)) for each in hits],
        [vote(query, columns.words, columns.counts) for query in queries],
        [Matcher.default().scores(donor.probe.template, records) for donor in probes[:: PROBES // MATCHED_PROBES]],
    )
    quantiles = [float(value) for scores in stages for value in np.quantile(scores, QUANTILES)]
    return [*(float(np.mean(each)) / len(columns) for each in counts), *quantiles]
