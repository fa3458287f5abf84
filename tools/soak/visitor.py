"""One client of the soak, which knows the right answer to all that it asks."""

import random
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from edged import Client, EdgedError
from edged.api.errors import NotFoundError, UnavailableError

STRICT_FPIR = 1e-6
"""Over tens of thousands of searches the default rate would allow some false matches."""
STANDINGS = {
    None: {},
    "suspended": {"suspended": True},
    "expired": {"valid_until": "2020-01-01T00:00:00Z"},
    "not_yet_valid": {"valid_from": "2999-01-01T00:00:00Z"},
}
"""The fields that give each denial."""
BLANK = {"data": bytes(300 * 300), "width": 300, "height": 300}


class Visitor:
    """One client. It alone enrols, changes and removes its own subject, so it always knows the right answer."""

    def __init__(self, name: str, client: Client, own: list[bytes], probes: list[tuple[str | None, bytes]]) -> None:
        self.name = self.subject = name
        self.client = client
        self.own = own
        self.probes = probes
        self.enrolled = False
        self.denial: str | None = None
        self.group = "day"
        self.dice = random.Random(name)
        self.tally: Counter[str] = Counter()

    def visit(self, stop: threading.Event) -> None:
        always = {
            self.identify: 4,
            self.verify: 1,
            self.identify_self: 3,
            self.change: 1,
            self.misbehave: 2,
            self.assess: 1,
        }
        as_subject = {self.update: 1, self.rename: 1, self.merge: 1, self.look_back: 1}
        while not stop.is_set():
            weights = always | as_subject if self.enrolled else always
            (action,) = self.dice.choices(list(weights), list(weights.values()))
            try:
                outcome = "right" if action() else "wrong"
            except EdgedError as error:
                outcome = "lost" if isinstance(error, UnavailableError) else "wrong"
                print(f"{self.name}: {error.code}: {error.message}")
            self.tally[outcome] += 1
            if outcome != "right":
                print(f"{self.name}: {action.__name__} was {outcome}")

    def identify(self) -> bool:
        owner, probe = self.dice.choice(self.probes)
        return identified(self.client, probe) == owner

    def verify(self) -> bool:
        owner, probe = self.dice.choice(self.probes)
        claimed = self.dice.choice([owner or "resident 0", "resident 1"])
        return self.client.verify(claimed, probe, fmr=STRICT_FPIR)["verified"] == (claimed == owner)

    def identify_self(self) -> bool:
        among = self.dice.choice([None, ["day"], ["night"]])
        reply = self.client.identify(self.own[1], fpir=STRICT_FPIR, groups=among)
        known = self.enrolled and among in (None, [self.group])
        expected = (None, None) if not known else (None, self.denial) if self.denial else (self.subject, None)
        return (reply["match"] and reply["match"]["subject"], reply.get("denied")) == expected

    def assess(self) -> bool:
        good, blank = self.client.assess([self.own[0], BLANK])["prints"]
        return good["refusal"] is None and blank["refusal"]["code"] == "poor_quality"

    def change(self) -> bool:
        self.enrolled = not self.enrolled
        if self.enrolled:
            self.denial = None
            reply = self.client.enroll(self.subject, self.own[0], groups=[self.group], details={"badge": self.name})
            return len(reply["prints"]) == 1
        return once(lambda: self.client.remove(self.subject)["removed"] == 1)

    def update(self) -> bool:
        self.denial = self.dice.choice(list(STANDINGS))
        self.group = self.dice.choice(["day", "night"])
        fields = {"suspended": False, "valid_from": None, "valid_until": None} | STANDINGS[self.denial]
        return self.client.update(self.subject, groups=[self.group], **fields)["details"] == {"badge": self.name}

    def rename(self) -> bool:
        former, identity = self.subject, self.client.get(self.subject)["id"]
        self.subject = f"{self.name}, renamed" if former == self.name else self.name
        once(lambda: bool(self.client.update(former, rename=self.subject)))
        return self.client.get(self.subject)["id"] == identity

    def merge(self) -> bool:
        """The second record holds the same print, so the subject is left with one."""
        double = f"{self.name}, again"
        self.client.enroll(double, self.own[0], allow_duplicate=True)
        once(lambda: bool(self.client.merge(double, self.subject)))
        return len(self.client.get(self.subject)["prints"]) == 1

    def look_back(self) -> bool:
        """What was answered is in the journal, under the subject's present name."""
        self.client.verify(self.subject, self.own[1], fmr=STRICT_FPIR)
        (event,) = self.client.events(subject=self.subject, operation="verify", latest=True, limit=1)["events"]
        return (event["subject"], event["outcome"]) == (self.subject, "denied" if self.denial else "match")

    def misbehave(self) -> bool:
        code, op, fields = self.dice.choice(
            [
                ("bad_request", "identfy", {}),
                ("bad_request", "identify", {"prints": [{"data": self.own[0]}], "fpri": 0.1}),
                ("bad_request", "get", {"subject": [[[{}] * 50] * 50] * 50}),
                ("unreadable", "identify", {"prints": [{"data": self.own[0][: self.dice.randrange(3000)]}]}),
                ("poor_quality", "enroll", {"subject": "blank", "prints": [BLANK]}),
                ("duplicate", "enroll", {"subject": "twin", "prints": [{"data": self.probes[0][1]}]}),
                ("exists", "update", {"subject": "resident 0", "rename": "resident 1"}),
                ("not_found", "remove", {"subject": "nobody"}),
            ]
        )
        try:
            self.client.call(op, repeatable=True, **fields)
        except EdgedError as error:
            return error.code == code
        return False


def once(change: Callable[[], bool]) -> bool:
    """For a change that the client rightly does not send twice when the restart cuts it off."""
    try:
        return change()
    except UnavailableError as error:
        if error.reason != "disconnected":
            raise
    with suppress(NotFoundError):
        return change()
    return True


def identified(client: Client, probe: bytes) -> str | None:
    match = client.identify(probe, fpir=STRICT_FPIR)["match"]
    return match and match["subject"]
