"""Whether made-up prints get as far through a search as real strangers' do."""

import numpy as np

from edged.cli.output import show_table
from edged.index.columns import Basis, Columns
from edged.index.narrowing import narrow
from edged.index.scan import scan
from edged.index.vote import vote
from edged.matching.matcher import Matcher
from tools.fill.donors import Donor
from tools.fill.strangers import Strangers

PROBES = 200
QUANTILES = (0.5, 0.99, 0.999, 0.9999)
STAGES = ("scan", "vote", "matcher")


def compare(held_out: list[Donor], real: list[Donor], strangers: Strangers) -> None:
    probes = held_out[:: max(len(held_out) // PROBES, 1)]
    made_up, columns = strangers.batch(range(len(real)))
    names = [f"{stage} score at {100 * share:g}%" for stage in STAGES for share in QUANTILES]
    figures = (
        _hardness(probes, [donor.probe.record for donor in real], strangers.real),
        _hardness(probes, [stored.record for stored in made_up], columns),
    )
    print(f"{len(probes)} held-out probes against {len(real):,} prints of each kind")
    show_table(("", "real", "made up"), zip(["% past bins and windows", *names], *figures, strict=True))


def _hardness(donors: list[Donor], records: list[bytes], columns: Columns) -> list[float]:
    """The share that passes the bins and windows, then the quantiles of each stage's scores."""
    basis = Basis.default()
    rows = np.arange(len(columns))
    kept = [narrow([columns], donor.probe.columns, basis, 0.99).in_windows for donor in donors]
    stages = (
        [scan(donor.query, columns, rows) for donor in donors],
        [vote(donor.query, columns, rows) for donor in donors],
        [Matcher.default().scores(donor.probe.record, records) for donor in donors],
    )
    quantiles = [float(value) for scores in stages for value in np.quantile(scores, QUANTILES)]
    return [100 * float(np.mean(kept)) / len(rows), *quantiles]
