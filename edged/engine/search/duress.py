"""Tells a subject's duress finger from their others."""

from edged.engine.search.comparison import Candidate, Comparison
from edged.gallery.gallery import Gallery
from edged.gallery.record import Record


def is_duress(record: Record, match: Candidate | None, comparison: Comparison, least: float, gallery: Gallery) -> bool:
    """Whether any probe is the subject's duress finger, of which a print may have been enrolled with no position."""
    duress = record.duress_finger
    if duress is None or (match and match.finger == duress):
        return duress is not None
    prints, columns = gallery.prints_of(record.id)
    clusters = {stored.cluster for stored in prints if stored.finger == duress}
    ids = [own for own, stored in zip(columns.ids.tolist(), prints, strict=True) if stored.cluster in clusters]
    scores = (score for probe in range(len(comparison.probes)) for score in comparison.scores(probe, ids))
    return bool(match and match.print_id in ids) or any(score >= least for score in scores)
