"""A key of the gym, and people who are in the vault too."""

import random
from contextlib import suppress

import pytest

from edged import EdgedError
from edged.api.events import Event

PAST, FUTURE = "2020-01-01T00:00:00Z", "2999-01-01T00:00:00Z"
BOTH = ["gym", "vault"]
PEOPLE = {
    "ada": (1, {"groups": BOTH, "cards": ["1"]}),
    "bob": (2, {"groups": BOTH, "suspended": True}),
    "cy": (3, {"groups": BOTH, "valid_until": PAST}),
    "dee": (4, {"groups": ["vault"], "cards": ["2"]}),
    "mal": (5, {"groups": ["gym"]}),
    "dee at the gym": (4, {"groups": ["gym"]}),
    "eve": (6, {"groups": ["vault"]}),
    "eve at the gym": (6, {"groups": ["gym"], "suspended": True}),
}
FINGERS = range(1, 9)


@pytest.fixture
def site(engine, prepared):
    for name, (finger, fields) in PEOPLE.items():
        engine.call("store", subject=name, prints=[prepared(finger)], allow_duplicate=True, **fields)
    return engine


def test_a_key_changes_only_people_whose_groups_it_covers(site, acting, impression, prepared, refused):
    boss = acting("operator", ["gym", "pool"])
    before = site.list(records=True)
    attempts = [
        refused(boss.enroll, "ada", impression(7), mode="add"),
        refused(boss.enroll, "ada", impression(7), mode="replace_all"),
        refused(boss.update, "bob", suspended=False),
        refused(boss.update, "cy", valid_until=None),
        refused(boss.update, "ada", rename="ida"),
        refused(boss.update, "ada", groups=[], suspended=True),
        refused(boss.update, "ada", groups=["gym", "pool"]),
        refused(boss.update, "ada", groups=["gym"]),
        refused(boss.update, "ada", groups=["vault"]),
        refused(boss.remove, "ada"),
        refused(boss.merge, "ada", "mal"),
        refused(boss.merge, "mal", "ada"),
        refused(boss.call, "settle", subject="mal", other="ada"),
        refused(boss.update, "dee at the gym", suspended=True),
        refused(boss.update, "eve at the gym", suspended=False),
        refused(boss.remove, "eve at the gym"),
        refused(
            boss.call,
            "store",
            subject="x",
            prints=[prepared(4, 1)],
            groups=["gym"],
            suspended=True,
            allow_duplicate=True,
        ),
    ]
    assert set(attempts) == {("forbidden", "group")}
    assert site.list(records=True) == before
    assert boss.update("mal", suspended=True, groups=["pool"])["suspended"]
    boss.update("bob", groups=[])
    assert (site.get("bob")["groups"], site.get("bob")["suspended"]) == (["vault"], True)


def test_a_key_is_not_shown_other_groups_nor_presses_at_their_doors(site, acting, impression):
    boss = acting("operator", ["gym"], name="boss")
    assert (boss.get("ada")["groups"], boss.get("ada")["other_groups"]) == (["gym"], True)
    assert "other_groups" not in boss.get("mal")
    for name, groups in {"gym-door": ["gym"], "vault-door": ["vault"], "front": None, "revoked": ["vault"]}.items():
        site.add_key(name, token=True, groups=groups)
        for finger in (1, 5):
            acting("scanner", groups, name=name).identify(impression(finger, 1))
    site.revoke_key("revoked")
    visit = {"op": "identify", "device": "gym-door", "outcome": "match", "subject": int(site.get("ada")["id"], 16)}
    site.service.journal.absorb("another-building", "its journal", [Event(**visit, sequence=1)])
    site.update("ada", groups=["gym"])  # her presses at the vault do not become the gym's
    seen = [(event["device"], event["subject"]) for event in boss.events(operation="identify")["events"]]
    assert seen == [("gym-door", "ada"), ("gym-door", "mal"), ("front", "ada"), ("front", "mal")]
    site.update("ada", groups=BOTH)
    assert [event["device"] for event in boss.events(subject="ada")["events"]] == ["boss", "boss", "gym-door"]
    assert "vault" not in repr((boss.list(records=True), boss.events()))


@pytest.mark.parametrize("seed", range(4))
def test_no_sequence_of_a_keys_calls_changes_a_decision_outside_its_groups(site, acting, impression, prepared, seed):
    dice = random.Random(seed)
    boss, vault = (
        acting("operator", ["gym", "pool"]),
        acting("scanner", ["vault"], exempt=True, factors=("finger", "card")),
    )

    def decisions():
        return [vault.identify(impression(finger, 1)) for finger in FINGERS] + [
            vault.admit(card=card) for card in "123"
        ]

    def name():
        return dice.choice([*boss.list()["subjects"] * 2, "dee", f"new {dice.randrange(1000)}"])

    def record():
        fields = {
            "groups": dice.sample(["gym", "pool", "vault"], dice.choice([0, 1, 1, 2])),
            "suspended": dice.random() < 0.5,
            "valid_until": dice.choice([PAST, None]),
            "valid_from": dice.choice([FUTURE, None]),
            "cards": dice.sample("123", dice.randint(0, 1)),
        }
        return {each: fields[each] for each in dice.sample(sorted(fields), dice.randint(0, 2))}

    def enrolment():
        mode = dice.choice(["new", "add", "replace_all"])
        prints = [prepared(dice.choice(FINGERS), dice.choice([0, 2]))]
        fields = {"groups": ["gym"]} if mode == "new" else {}
        subject = f"new {dice.randrange(1000)}" if mode == "new" else name()
        return {"subject": subject, "prints": prints, "mode": mode, "allow_duplicate": True, **fields, **record()}

    calls = [
        lambda: {"op": "store", **enrolment()},
        lambda: {"op": "store_many", "subjects": [enrolment(), enrolment()]},
        lambda: {"op": "update", "subject": name(), **record()},
        lambda: {"op": "update", "subject": name(), **record()},
        lambda: {"op": "update", "subject": name(), "rename": name()},
        lambda: {"op": dice.choice(["remove", "get"]), "subject": name()},
        lambda: {"op": "remove", "subject": name(), "prints_only": True},
        lambda: {"op": "set_group", "group": dice.choice(BOTH), "hours": dice.choice(["off", None])},
        lambda: {"op": "merge", "subject": name(), "into": name()},
        lambda: {"op": "settle", "subject": name(), "other": name()},
    ]
    expected, changes = decisions(), 0
    for _ in range(100):
        before, message = site.service.gallery.sequence, dice.choice(calls)()
        with suppress(EdgedError):
            boss.exchange(message)
        if site.service.gallery.sequence > before:
            changes += 1
            assert decisions() == expected, {name: value for name, value in message.items() if name != "prints"}
    assert changes >= 10


def test_a_merge_does_not_turn_a_settled_pair_against_the_vault(site, acting, impression):
    site.call("settle", subject="dee", other="dee at the gym")
    boss = acting("operator", ["gym"])
    boss.merge("dee at the gym", "mal")
    boss.update("mal", suspended=True)
    assert acting("scanner", ["vault"]).identify(impression(4, 1))["match"]["subject"] == "dee"
