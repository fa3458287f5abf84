from dataclasses import replace

import numpy as np

from edged.gallery.memory import snapshot
from edged.gallery.record import Record
from edged.index.columns import Basis, Columns


def test_a_snapshot_holds_what_was_added_and_never_changes(monkeypatch):
    monkeypatch.setattr(snapshot, "PART_ROWS", 16)
    monkeypatch.setattr(snapshot, "TAIL_ROWS", 3)
    dice = np.random.default_rng(0)
    basis = Basis.default()
    owners = dice.permutation(400).astype(np.uint64) + 1
    everyone = replace(Columns.zeros(400, basis.cascade.stages), ids=np.arange(400), owners=owners)

    def people(rows):
        return {int(owners[row]): Record(int(owners[row]), str(row), ("odd",) * (row % 2)) for row in rows}

    history = [(snapshot.Snapshot(basis), [])]
    start = 0
    for _ in range(80):
        latest, held = history[-1]
        added = list(range(start, start := start + dice.integers(5)))
        removed = [row for row in held if dice.random() < 0.04]
        changed = latest.changed(everyone[added], everyone[removed], people(removed), people(added))
        history.append((changed, sorted({*held, *added} - {*removed})))
    for past, held in history:
        assert sorted(row for part in past.parts for row in part.ids.tolist()) == held
        assert sorted(past.owned_by(owners[::3]).ids.tolist()) == [row for row in held if row % 3 == 0]
        assert (past.subjects, past.members(frozenset(["odd"])).prints) == (len(held), sum(row % 2 for row in held))
    assert len(history[-1][0].parts) > 2
