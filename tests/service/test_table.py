"""The table's own rules."""

from dataclasses import replace

from pydantic import TypeAdapter

from edged.service.table import OPERATIONS


def test_a_scanner_is_shown_only_fields_that_the_table_names():
    assert all(each.shown["scanner"] is not None for each in OPERATIONS.values() if "scanner" in each.shown)
    reply = {"match": {"subject": "ada", "finger": 2, "score": 99.0, "new": 1}, "quality": [80], "newer": 2}
    assert OPERATIONS["identify"].visible(reply, "scanner") == {
        "match": {"subject": "ada", "finger": 2},
        "quality": [80],
    }


def test_replies_are_what_their_types_say(engine, impression, monkeypatch):
    checked = set()

    def checking(operation):
        def handler(request, call):
            reply = operation.handler(request, call)
            assert TypeAdapter(operation.reply).validate_python(reply, strict=True) == reply
            checked.add(operation.name)
            return reply

        return replace(operation, handler=handler)

    for name, operation in OPERATIONS.items():
        monkeypatch.setitem(OPERATIONS, name, checking(operation))
    probe = impression(1, 1)
    engine.enroll("ada", impression(1), groups=["lab"])
    engine.enroll("bao", impression(2))
    for method in (engine.identify, engine.candidates, engine.classify, engine.enhance, engine.assess):
        method(probe)
    engine.verify("ada", probe)
    engine.update("ada", valid_until="2999-01-01T00:00:00Z", cards=["A1"], pin="1234", duress_finger=7)
    engine.set_group("lab", "24/7")
    engine.unlock_pin("ada")
    for shown in ({"prints": probe}, {"card": "A1"}, {"card": "A1", "pin": "1234"}):
        engine.admit(**shown, factors=["finger", "card+pin"])
    engine.merge("bao", "ada")
    engine.list(records=True)
    engine.add_key("door", endpoint="tcp://127.0.0.1:9746")
    engine.update_key("door", groups=["lab"])
    engine.explain("ada", "door")
    for method in (engine.ping, engine.info, engine.keys, engine.events, engine.summary, engine.fleet, engine.groups):
        method()
    assert engine.clock()["jump"] is engine.confirm_clock()["jump"] is None
    assert (engine.get("ada")["subject"], engine.remove("ada"), engine.revoke_key("door")["revoked"]) == (
        "ada",
        {"removed": 2},
        "door",
    )
    assert checked >= {name for name, operation in OPERATIONS.items() if operation.public and hasattr(engine, name)}


def test_an_unknown_operation_is_refused_by_name(engine, refused):
    for op in ("identfy", None, ["ping"]):
        assert refused(engine.exchange, {"op": op}) == ("bad_request", "unknown_op")
