"""Cards, PINs, hours and duress at a fleet's door."""

KEYPAD = {"card": "C3", "factors": ["card+pin"]}


def test_a_door_decides_on_cards_pins_and_hours_without_its_head(fleet, eventually):
    head = fleet.head
    head("enroll", subject="worn", cards=["C3"], pin="1234", groups=["lab"])
    head("set_group", group="board", hours="off")
    door = fleet.door("wing", "lab")
    assert door("admit", pin="1234", **KEYPAD)["match"] == {"subject": "worn"}
    assert [door("admit", pin="0", **KEYPAD).get("denied") for _ in range(6)] == [None] * 5 + ["locked"]
    head("unlock_pin", subject="worn")
    eventually(lambda: door("admit", pin="1234", **KEYPAD)["match"])
    head("set_group", group="lab", hours="off")
    eventually(lambda: [each["hours"] for each in door("groups")["groups"]] == ["off"])
    eventually(lambda: fleet.row("wing")["lag_seconds"] == 0)
    head.stop()
    door.stop()
    assert door.start()("admit", pin="1234", **KEYPAD)["denied"] == "outside_hours"
    assert door.refusal("set_group", group="lab", hours="24/7") == ("forbidden", "follower")


def test_a_door_reads_hours_in_its_heads_zone(fleet, monkeypatch):
    monkeypatch.setattr(fleet.head.engine.service.shared, "_zone", "Asia/Bangkok")
    assert fleet.door("wing")("groups")["zone"] == "Asia/Bangkok"


def test_a_door_that_cannot_store_new_hours_does_not_decide(fleet, eventually):
    fleet.head("enroll", subject="worn", cards=["C3"], groups=["lab"])
    door, card = fleet.door("wing", "lab"), {"card": "C3", "factors": ["card"]}
    with fleet.failing(door, lambda change: "timetable" in change.marks):
        fleet.head("set_group", group="lab", hours="off")
        eventually(lambda: door.refusal("admit", **card) == ("forbidden", "stale"))
    eventually(lambda: not door.refusal("admit", **card))
    assert door("admit", **card)["denied"] == "outside_hours"


def test_duress_at_a_door_alerts_the_head(fleet, prepared, impression, eventually):
    fleet.head("store", subject="ada", prints=[prepared(1) | {"finger": 7}], duress_finger=7)
    assert fleet.door("wing").engine.admit(impression(1, 1))["match"]
    (event,) = eventually(lambda: fleet.head("events", operation="admit")["events"])
    assert (event["duress"], event["finger"], event["factors"], event["door"]) == (True, 7, ["finger"], "wing")
    assert fleet.head.engine.service.journal.duress_presses == 1


def test_no_key_or_door_respells_a_doors_group_that_has_no_members_yet(fleet, cli, eventually):
    fleet.add("wing", "lab")
    head, data = fleet.head, ("--data", fleet.head.data)
    assert "differs from 'lab'" in cli("keys", "add", "gate", "--token", "--group", "Lab", *data).err
    assert cli("fleet", "add", "annex", "--group", "Lab", "-o", fleet.folder / "annex.fleet", *data).code == 2
    eventually(lambda: head("fleet")["doors"])
    head("add_key", name="gate", token=True)
    assert head.refusal("update_key", name="gate", groups=["Lab"]) == ("bad_request", "similar_group")


def test_a_disclosure_at_a_door_does_not_pass_for_whole(fleet, cli):
    fleet.head("enroll", subject="worn", groups=["lab", "gym"])
    door = fleet.door("wing", "lab")
    door.stop()
    assert (
        cli("disclose", "worn", "-o", fleet.folder / "worn.json", "--data", door.data, "--json").json["whole"] is False
    )
