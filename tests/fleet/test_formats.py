"""Properties of versions, digests, messages and page sizes."""

import random
from dataclasses import dataclass, fields, replace

import pytest

from edged.fleet.protocol import keys, records
from edged.fleet.protocol.charter import RecoveryKey
from edged.fleet.protocol.messages import LEAST_PAGE_BYTES, MOST_PAGE_BYTES, Reply, SubjectCopy, Terms
from edged.fleet.protocol.rosters import Roster
from edged.fleet.replica.replica import PAGE_SECONDS, next_page_bytes
from edged.gallery.record import Record

ADA = Record(7, "ada", ("lab",), {"b": "1", "a": "2"}, 1.0, 2.0, 3.0, True, ("0042",), b"hash", 1, 7, 4.0, 5.0, (8,))


@pytest.mark.parametrize("seed", range(5))
def test_digests_are_equal_just_when_rosters_are(seed):
    dice = random.Random(seed)
    steps = [(dice.randrange(400), dice.choice([None, dice.randbytes(16)])) for _ in range(1000)]
    head = Roster()
    for subject, version in steps:
        head.set(subject, version)
    final = {subject: version for subject, version in dict(steps).items() if version}
    door = Roster(dict(dice.sample(list(final.items()), len(final))))
    assert door.digest() == head.digest()
    missing, outdated = dice.sample(list(final), 2)
    for subject, version in ((missing, None), (outdated, b"c" * 16), (500, b"a" * 16)):
        before = door.digest()
        door.set(subject, version)
        assert door.digest() not in (before, head.digest())
    differing = {missing, outdated, 500}
    assert door.digest(without=differing) == head.digest(without=differing)


def test_every_field_of_a_record_travels_and_counts_in_its_version():
    assert records.record_of(records.fields_of(ADA)) == ADA
    assert records.version_of(replace(ADA, sequence=9, details={"a": "2", "b": "1"})) == records.version_of(ADA)
    other = Record(6, "bob")
    names = {field.name for field in fields(Record)} - {"sequence"}
    versions = {records.version_of(replace(ADA, **{name: getattr(other, name)})) for name in names}
    assert len(versions - {records.version_of(ADA)}) == len(names)


def test_a_record_travels_with_any_text_that_a_gallery_can_hold():
    odd = replace(ADA, details={"note": "\ud800"})
    arrived = SubjectCopy.unpacked(SubjectCopy(id=odd.id, record=records.fields_of(odd)).packed())
    assert records.version_of(records.record_of(arrived.record)) == records.version_of(odd)


def test_a_new_field_changes_no_version_until_it_is_set():
    @dataclass(frozen=True)
    class Later(Record):
        cards: tuple[str, ...] = ()

    later = Later(**vars(ADA))
    assert records.version_of(later) == records.version_of(ADA) != records.version_of(replace(later, cards=("A1",)))


def test_any_change_to_a_message_is_refused():
    key, reply = keys.new_secret(), Reply(nonce=b"n", token=b"t", terms=Terms(groups=None, offline_days=7))
    whole = reply.encrypted(key)
    assert Reply.decrypted(key, whole) == reply
    cases = [(key, whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]) for at in range(len(whole))]
    cases += [(key, whole[:at]) for at in range(len(whole))]
    for case in [*cases, (keys.new_secret(), whole)]:
        with pytest.raises(ValueError):
            Reply.decrypted(*case)


@pytest.mark.parametrize("start", [LEAST_PAGE_BYTES, MOST_PAGE_BYTES])
@pytest.mark.parametrize(("bytes_a_second", "round_trip"), [(32_000, 0.6), (600_000, 0.05), (10**8, 0.001), (500, 3)])
def test_pages_come_to_fit_the_link(start, bytes_a_second, round_trip):
    size = start
    for _ in range(20):
        size = next_page_bytes(size, size, round_trip + size / bytes_a_second)
    best = min(max((PAGE_SECONDS - round_trip) * bytes_a_second, LEAST_PAGE_BYTES), MOST_PAGE_BYTES)
    assert size == pytest.approx(best, rel=0.05)
    assert next_page_bytes(size, 500, 0.01) == size


def test_only_the_recovery_key_appoints_a_head():
    recovery, secret = RecoveryKey.new(), keys.new_secret()
    first, second = recovery.appoint(secret, 1), recovery.appoint(secret, 2)
    assert second.supersedes(first, recovery.root)
    for claim in (first, first.but(term=3), RecoveryKey.new().appoint(secret, 3)):
        assert not claim.supersedes(second, recovery.root)
