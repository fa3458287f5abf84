"""Tells a subject's duress finger from their others."""

from edged.engine.search.comparison import Candidate, Comparison
from edged.gallery.record import Record


def is_duress(record: Record, match: Candidate | None, comparison: Comparison, least: float) -> bool:
    """Whether any probe is the subject's duress finger, of which a print may have been enrolled with no position."""
    duress = record.duress_finger
    if duress is None or (match and match.finger == duress):
        return duress is not None
    prints = comparison.prints_of(record.id)
    clusters = {stored.cluster for stored in prints.values() if stored.finger == duress}
    ids = [print_id for print_id, stored in prints.items() if stored.cluster in clusters]
    scores = (score for probe in range(len(comparison.probes)) for score in comparison.scores(probe, ids))
    return bool(match and match.print_id in ids) or any(score >= least for score in scores)
