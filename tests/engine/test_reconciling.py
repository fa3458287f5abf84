"""The rule for old files, against a plain statement of it."""

from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from edged.engine.subjects.reconciling import reading_of, reconciled
from edged.gallery.history import History, after_edit
from edged.gallery.record import Record

cells = st.fixed_dictionaries(
    {},
    optional={
        "groups": st.sets(st.sampled_from("abc")).map(lambda groups: tuple(sorted(groups))),
        "suspended": st.booleans(),
        "valid_until": st.sampled_from([None, 1.0, 2.0, 3.0]),
    },
)


def until(person):
    return person.valid_until or 9


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.booleans(), cells), max_size=10))
def test_a_file_gives_back_nothing_carries_withdrawals_over_and_twice_is_once(steps):
    person, history, last, said = Record(1, "ada"), History(), {}, {}
    left, cut_by_hand = set(), False
    for by_file, fields in steps:
        new = replace(person, **(reconciled(person, fields, history, last, reinstate=False) if by_file else fields))
        history = after_edit(history, person, new, from_file=by_file)
        if by_file:
            assert left.isdisjoint(new.groups)
            assert new.suspended >= person.suspended
            assert not cut_by_hand or until(new) <= until(person)
            changed = {name: value for name, value in fields.items() if said.get(name, "unread") != value}
            assert all(getattr(new, name) == getattr(person, name) for name in fields.keys() - changed.keys())
            assert new.suspended >= changed.get("suspended", False)
            assert until(new) <= (changed.get("valid_until") or 9)
            if "groups" in fields:
                assert set(said.get("groups", ())).difference(fields["groups"]).isdisjoint(new.groups)
            last, said = last | reading_of(fields), said | fields
            assert replace(new, **reconciled(new, fields, history, last, reinstate=False)) == new
        elif until(new) != until(person):
            cut_by_hand = until(new) < until(person)
        left = (left | set(person.groups)) - set(new.groups)
        person = new
