"""PINs and their locks."""

from dataclasses import replace

import pytest

from edged.access import pin_locks, pins
from edged.access.pin_locks import PinLocks
from edged.api.factors import lacking
from edged.gallery.record import Record


@pytest.fixture
def ada(monkeypatch):
    monkeypatch.setattr(pins, "COST", 2)
    return Record(1, "ada", pin_hash=pins.hash_pin("1234"))


def test_a_hash_is_salted_and_fits_one_pin():
    one, other = pins.hash_pin("1234"), pins.hash_pin("1234")
    assert one != other
    assert [pins.is_pin(pin, one) for pin in ("1234", "01234", "", "1234\0")] == [True, False, False, False]
    assert not pins.is_pin("", b"")


def test_locks_double_up_to_a_day_and_outlast_a_restart(ada):
    saved, now, waits = {}, 1e9, []
    for _ in range(18):
        locks = PinLocks(saved, saved.update)
        assert locks.guess("0000", ada, "A", now) == "wrong"
        waits.append(wait := locks.seconds_left(ada, now))
        if wait:
            assert PinLocks(saved, saved.update).guess("1234", ada, "A", now + wait - 1) == "card_locked"
        now += wait
    assert waits == [0] * 4 + [60 * 2**n for n in range(11)] + [86_400] * 3
    assert [locks.guess(pin, ada, "A", now) for pin in ("1234", "0000", "1234")] == ["right", "wrong", "right"]


def test_an_unlocked_or_new_pin_is_free_and_other_cards_free_none(ada):
    saved = []
    locks = PinLocks({}, saved.append)
    for card in ("A", "B") * 3:
        locks.guess("0000", ada, card, 0)
    for card in range(2 * pin_locks.MOST_CARDS):
        locks.guess("0000", None, str(card), 0)
    assert len(saved[-1]["locks"]) == pin_locks.MOST_CARDS + 1
    assert locks.guess("1234", ada, "A", 0) == "pin_locked"
    assert locks.guess("1234", replace(ada, pin_unlocks=1), "A", 0) == "right"
    assert locks.guess("1234", replace(ada, pin_hash=pins.hash_pin("1234")), "A", 0) == "right"


@pytest.mark.parametrize(
    ("shown", "needs"),
    [({"card"}, ["finger", "pin"]), ({"pin"}, ["card"]), ({"finger"}, ["card"]), ({"card", "pin"}, [])],
)
def test_what_lacks_is_the_least_that_would_do(shown, needs):
    assert lacking(["card+finger", "card+pin"], frozenset(shown)) == needs
