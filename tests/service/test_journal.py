import threading
import time
from contextlib import closing, suppress

from edged import Engine
from edged.api.errors import StorageError
from edged.api.fields import DAY
from edged.service.journal import Event, Journal, Kind, damage, note
from edged.service.journal.bounds import Bounds
from edged.service.journal.database import FILE, connect, insert, key_of

SECRET = bytes(32)


def story(events):
    return [(event["op"], event["outcome"], event.get("subject")) for event in events["events"]]


def event(op="identify", **fields):
    return Event(op, **{"device": "door", **fields})


def test_an_existing_journal_gets_the_column_of_a_new_field(tmp_path):
    with closing(connect(tmp_path / FILE, key_of(SECRET))) as database:
        insert(database, [(Kind.DECISION, event(note="old"))])
        database.execute("ALTER TABLE events DROP COLUMN door")
    with closing(Journal(tmp_path, SECRET, Bounds(90, 100))) as journal:
        journal.record(Kind.DECISION, event(door="lab"))
        assert [(each.note, each.door) for each in journal.read(0, 10)] == [("old", None), (None, "lab")]


def test_decisions_refusals_and_changes_are_told_under_present_names(engine, acting, impression, cli, data, refused):
    engine.enroll("ada", impression(1))
    door = acting("scanner", name="door")
    door.identify(impression(1, 1))
    door.identify(impression(2))
    refused(door.remove, "ada")
    refused(engine.enroll, "eve", impression(1, 1))
    refused(engine.get, "nobody")
    engine.update("ada", rename="ada king")
    assert cli("keys", "add", "payroll", "--token", "--data", data).code == 0
    assert story(engine.events()) == [
        ("enroll", "ok", "ada king"),
        ("identify", "match", "ada king"),
        ("identify", "no_match", None),
        ("remove", "forbidden", None),
        ("enroll", "duplicate", None),
        ("update", "ok", "ada king"),
        ("add_key", "ok", None),
    ]
    match, duplicate = (engine.events(outcome=outcome)["events"][0] for outcome in ("match", "duplicate"))
    assert (match["device"], match["score"] > match["threshold"], duplicate["other"]) == ("door", True, "ada king")
    assert engine.summary()["outcomes"] == {"match": 1, "no_match": 1}

    engine.remove("ada king")
    after = engine.events()["events"]
    assert (len(after), after[1]["subject_id"]) == (8, match["subject_id"])
    assert "'ada" not in repr(after)
    assert not any(b"identify" in path.read_bytes() for path in data.glob("journal*"))


def test_pages_and_filters(engine):
    for number in range(10):
        engine.service.journal.record(Kind.DECISION, event(time=time.time() + 3600 * number, device="ab"[number % 2]))

    def numbers(**options):
        page = engine.events(**options)
        return [each["sequence"] for each in page["events"]], page["next"]

    assert numbers(limit=3, device="a") == ([1, 3, 5], 5)
    assert numbers(limit=3, device="a", after=5) == ([7, 9], 10)
    assert numbers(limit=3, latest=True) == ([8, 9, 10], 10)
    assert numbers(limit=3, latest=True, before=8)[0] == [5, 6, 7]
    times = [each["time"] for each in engine.events()["events"]]
    found, _ = numbers(since=times[2], until=times[6])
    assert {4, 5, 6} <= set(found) <= {3, 4, 5, 6, 7}  # the times are shown rounded


def test_a_follower_hears_of_the_next_event_that_it_wants(engine, data):
    threading.Timer(0.05, note, [data, "backup"]).start()
    threading.Timer(0.1, note, [data, "restore"]).start()
    assert story(engine.events(operation="restore", wait_ms=60_000)) == [("restore", "ok", None)]
    assert engine.events(after=2, wait_ms=10)["events"] == []


def test_a_reader_is_given_no_number_that_a_power_cut_could_hand_out_again(engine, data):
    engine.service.supervisor.stop()
    engine.service.journal.record(Kind.DECISION, event())
    assert engine.events()["next"] == damage.noted_last(data) == 1


def test_answered_events_survive_a_kill_and_lost_changes_are_made_good(start_daemon, impression, tmp_path):
    daemon = start_daemon()
    daemon.client.enroll("ada", impression(1))
    daemon.client.identify(impression(1, 1))
    daemon.process.kill()
    daemon.process.wait()
    with Engine(daemon.data) as engine:
        assert story(engine.events()) == [("enroll", "ok", "ada"), ("identify", "match", "ada")]
        engine.service.journal.append = failing  # as if the power went between the commit and its event
        engine.update("ada", suspended=True)
    for _ in range(2):
        with Engine(daemon.data) as engine:
            assert story(engine.events())[2:] == [("update", "ok", "ada")]


def failing(*_):
    raise StorageError("The disk is full.", reason="disk_full")


def test_a_full_disk_shuts_no_door_and_loses_no_event(small_disk, impression, eventually):
    with Engine(small_disk / "gallery") as engine:
        engine.enroll("ada", impression(1))
        with suppress(OSError), (small_disk / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))
        assert all(engine.identify(impression(1, 1))["match"] for _ in range(5))
        assert engine.service.metrics.registry.get_sample_value("edged_journal_failing") == 1
        assert "journal" in [concern["reason"] for concern in engine.summary()["attention"]]
        engine.remove("ada")
        (small_disk / "filler").unlink()
        eventually(lambda: len(engine.events()["events"]) == 7)
        assert engine.service.journal.failure is None


def test_a_flood_of_refusals_pushes_out_neither_changes_nor_decisions(tmp_path):
    with closing(Journal(tmp_path, SECRET, Bounds(days=90, megabytes=1))) as journal:
        journal.append(Kind.CHANGE, [event("too old", time=time.time() - 91 * DAY)], {})
        for kind, count in ((Kind.CHANGE, 1000), (Kind.DECISION, 1000), (Kind.REFUSAL, 30_000)):
            journal.append(kind, [event(kind.name) for _ in range(count)], {})
        journal.prune(time.time(), threading.Event())
        ops = [each.op for each in journal.read(0, 100_000)]
        assert [ops.count(op) for op in ("too old", "CHANGE", "DECISION")] == [0, 1000, 1000]
        assert 1000 < ops.count("REFUSAL") < 15_000
        with journal.reading() as database:
            assert next(journal.bounds.excess(database, time.time()), None) is None


def test_a_doors_events_are_taken_once(tmp_path):
    sent = [event(score=50, subject=7, sequence=number) for number in range(1, 6)]
    with closing(Journal(tmp_path, SECRET, Bounds(90, 100))) as journal:
        assert [journal.absorb("lab", "one", part) for part in (sent[:3], sent[1:], sent, [])] == [3, 5, 5, 5]
        assert journal.absorb("lab", "a new journal", sent[:1]) == 1
        assert [(each.door, each.score) for each in journal.read(0, 100)] == [("lab", 50)] * 6


def test_after_a_restore_that_undoes_a_merge_each_has_their_own_events(data, cli, impression, tmp_path):
    def enrolments(engine, name):
        return [each["subject"] for each in engine.events(subject=name, operation="enroll")["events"]]

    with Engine(data) as engine:
        for number, name in enumerate(("ada", "bao", "cy"), 1):
            engine.enroll(name, impression(number))
        engine.merge("ada", "bao")
    cli("backup", tmp_path / "backup", "--data", data)
    with Engine(data) as engine:
        engine.merge("bao", "cy")
        assert enrolments(engine, "cy") == ["cy"] * 3
    assert cli("restore", tmp_path / "backup", "--overwrite", "--data", data).code == 0
    with Engine(data) as engine:
        assert (enrolments(engine, "bao"), enrolments(engine, "cy")) == (["bao"] * 2, ["cy"])
        engine.remove("bao")
        assert enrolments(engine, "cy") == ["cy"]


def test_a_merge_is_forgotten_if_whoever_left_is_enrolled_when_the_gallery_opens(data, impression):
    with Engine(data) as engine:
        ada, bao = (int(engine.enroll(name, impression(seed))["id"], 16) for seed, name in ((1, "ada"), (2, "bao")))
        engine.service.journal.record(Kind.CHANGE, event("merge", subject=bao, other=ada))
    with Engine(data) as engine:
        assert story(engine.events(subject="bao", operation="enroll")) == [("enroll", "ok", "bao")]


def test_a_ruined_journal_is_set_aside_and_doors_go_on(data, impression, eventually):
    with Engine(data) as engine:
        engine.enroll("ada", impression(1))
    (data / FILE).write_bytes(b"ruined" * 1000)
    with Engine(data) as engine:
        assert engine.identify(impression(1, 1))["match"]
        eventually(lambda: ("identify", "match", "ada") in story(engine.events()))
        assert "set aside" in engine.summary()["attention"][0]["message"]
