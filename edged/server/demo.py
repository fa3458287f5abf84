"""A made-up site for trying the console: synthetic people, and scanners that they keep pressing."""

import base64
import functools
import http.client
import itertools
import json
import random
import time
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import cv2
import numpy as np

from edged.api.operations import Operations
from edged.synthetic import Finger

NAMES = (
    "Ada King", "Amara Okafor", "Bao Nguyen", "Carmen Ruiz", "Chidi Eze", "Dmitri Volkov", "Elif Kaya", "Farah Haddad",
    "Grace Mwangi", "Hana Sato", "Ingrid Sørensen", "Jamal Wright", "Kavya Iyer", "Liam O'Connor", "Mateo Rossi",
    "Noor Rahman", "Olga Nowak", "Priya Sharma", "Rafael Costa", "Sofia Lindqvist", "Tomás Silva", "Wei Zhang",
    "Yusuf Demir", "Zoë Dubois",
)  # fmt: skip
TWICE = {"A. King": 0, "Jay Wright": 11}
"""Second records of those people, for the search for duplicates to find."""
POSITIONS = (2, 7, 1)
DOORS = {"main-entrance": None, "lab-door": ["lab"], "loading-bay": ["warehouse"]}
DESK = "front-desk"
"""The scanner that is pressed only while the console has borrowed it."""
STRANGERS = 1000
"""The seed of the first finger that is not enrolled."""
PRESSES_A_LOAN = 2

_finger = functools.lru_cache(64)(Finger)


def png(seed: int, impression: int) -> bytes:
    return cv2.imencode(".png", _finger(seed).impression(impression))[1].tobytes()


class DemoSite:
    def __init__(self, daemon: Operations, url: str) -> None:
        self._daemon = daemon
        self._address = urlsplit(url).netloc
        self._dice = random.Random(0)
        self._tokens: dict[str, str] = {}

    def populate(self) -> None:
        for number, name in enumerate(NAMES):
            positions = POSITIONS[: 2 + (number % 6 == 0)]
            prints = [{"data": png(10 * number + place, 0), "finger": finger} for place, finger in enumerate(positions)]
            self._daemon.enroll(name, prints, **_record(number))
        for name, number in TWICE.items():
            print_ = {"data": png(10 * number, 1), "finger": POSITIONS[0]}
            self._daemon.enroll(name, print_, allow_duplicate=True, groups=["contractors"])
        for name, groups in {**DOORS, DESK: None}.items():
            self._tokens[name] = self._daemon.add_key(name, token=True, groups=groups, rate=100, exempt=True)["token"]

    def write_samples(self, folder: Path) -> None:
        """Writes files to drop on Identify, Enrol and Upload."""
        samples = {"bao-nguyen.png": (20, 5), "ada-king.png": (0, 5), "stranger.png": (STRANGERS, 0)}
        for number, name in enumerate(("Maya Cohen", "Omar Aziz", "Lena Fischer"), 1):
            samples |= {f"new starters/{name}/press-{press}.png": (STRANGERS + number, press) for press in (1, 2)}
        for name, (seed, impression) in samples.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(png(seed, impression))

    def press_a_door(self) -> None:
        """Presses a scanner, mostly as somebody who belongs there, and at times as a stranger or with a smudge."""
        door = self._dice.choice(list(DOORS))
        members = [each for each in range(len(NAMES)) if set(DOORS[door] or ()) <= set(_record(each)["groups"])]
        luck = self._dice.random()
        seed = STRANGERS + 10 + self._dice.randrange(5) if luck < 0.1 else 10 * self._dice.choice(members)
        smudge = cv2.imencode(".png", np.full((400, 336), 235, np.uint8))[1].tobytes()
        self.press(door, smudge if luck > 0.96 else png(seed, self._dice.randrange(2, 1000)))

    def live(self) -> None:
        """Keeps pressing scanners until it is interrupted."""
        newcomers = itertools.count(STRANGERS + 100)
        newcomer, presses = next(newcomers), 0
        while True:
            time.sleep(self._dice.uniform(1, 2.5))
            borrowed = {each["name"] for each in self._daemon.call("scanners")["scanners"] if each["borrower"]}
            if not borrowed and presses:
                newcomer, presses = next(newcomers), 0
            if borrowed and presses < PRESSES_A_LOAN and (scanner := min(borrowed)) in self._tokens:
                presses += 1
                self.press(scanner, png(newcomer, presses))
            elif borrowed <= {DESK}:
                self.press_a_door()

    def press(self, scanner: str, image: bytes) -> None:
        body = json.dumps({"prints": [{"data": base64.b64encode(image).decode()}]})
        with closing(http.client.HTTPConnection(self._address, timeout=60)) as connection:
            connection.request("POST", "/v1/identify", body, {"Authorization": f"Bearer {self._tokens[scanner]}"})
            connection.getresponse().read()


def _record(number: int) -> dict[str, Any]:
    today = datetime.now().astimezone().replace(hour=23, minute=59, second=59, microsecond=0)
    contractor = number % 7 == 3
    return {
        "groups": ["contractors" if contractor else "staff", *(["lab"], ["warehouse"], [])[number % 3]],
        "details": {"Badge": str(4100 + 7 * number), "Team": ("Research", "Logistics", "Finance")[number % 3]},
        "valid_until": today + timedelta(-3 if number == 10 else 10 * number) if contractor else None,
        "suspended": number == 5,
    }
