"""Seeded properties of the digests and the postings."""

import random

import pytest

from edged.fleet import postings, sealing
from edged.fleet.charter import Recovery
from edged.fleet.holdings import BUCKETS, Holdings
from edged.fleet.postings import Label


def holdings_of(versions):
    holdings = Holdings()
    for person, version in versions:
        holdings.set(person, version)
        holdings.digest()
    return holdings


@pytest.mark.parametrize("seed", range(5))
def test_digests_are_equal_just_when_rosters_are_and_listings_name_the_difference(seed):
    dice = random.Random(seed)
    people = [dice.getrandbits(63) for _ in range(400)]
    steps = [(dice.choice(people), dice.choice([None, b"a" * 16, b"b" * 16])) for _ in range(1000)]
    head = holdings_of(steps)
    final = {person: version for person, version in dict(steps).items() if version}
    door = holdings_of(dice.sample(list(final.items()), len(final)))
    assert door.digest() == head.digest()
    missing, outdated = dice.sample(list(final), 2)
    for person, version in ((missing, None), (outdated, b"c" * 16), (5, b"a" * 16)):
        before = door.digest()
        door.set(person, version)
        assert door.digest() not in (before, head.digest())
    compared = [head.compare(number, door.listing(number)) for number in range(BUCKETS)]
    assert {person for lacking, _ in compared for person in lacking} == {missing, outdated}
    assert [person for _, strays in compared for person in strays] == [5]


def test_any_change_to_a_posting_or_its_label_is_refused(monkeypatch):
    monkeypatch.setattr(postings, "PART_BYTES", 50)
    secret, key = sealing.new_secret(), sealing.new_secret()
    trusted = {postings.key_name(key): key}, sealing.verifying_key(secret)
    label, parts = postings.posted(Label("feed", 7, b"v" * 16, 9, 1), b"plain" * 9, key, sealing.signer(secret))
    whole = b"".join(parts)
    assert Label.of(label.subject) == label._replace(parts=len(parts))
    assert postings.opened(label, whole, *trusted) == b"plain" * 9
    cases = [(label, whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]) for at in range(len(whole))]
    cases += [(label, whole[:at]) for at in range(len(whole))]
    others = {"feed": "other", "person": 8, "version": None, "serial": 10, "parts": 1}
    cases += [(label._replace(**{name: value}), whole) for name, value in others.items()]
    for case in cases:
        with pytest.raises(sealing.ForgedError):
            postings.opened(*case, *trusted)


def test_only_the_recovery_key_appoints_a_head():
    recovery, secret = Recovery.new(), sealing.new_secret()
    first, second = recovery.appoint(secret, 1), recovery.appoint(secret, 2)
    assert second.supersedes(first, recovery.root)
    for claim in (first, first.but(term=3), Recovery.new().appoint(secret, 3)):
        assert not claim.supersedes(second, recovery.root)
