"""`edged scan`, through libfprint's own virtual reader."""

import struct
from pathlib import Path

from tests.support.reader import pixels

RETRY, FAILURE = -1, -2
"""Sent in place of a width, with the error's code as the height."""
TOO_HOT = 257
GREY = struct.pack("ii", 300, 300) + bytes([128]) * 300 * 300


def test_a_door_decides_each_press_and_outlasts_bad_ones(scan, add_key, impression):
    door = scan("--key", add_key(), "--always-on")
    known = door.press(pixels(impression(1, 1)))
    assert (known["outcome"], known["match"]) == ("match", {"subject": "bao", "finger": 0})
    assert door.press(pixels(impression(5)))["outcome"] == "no_match"
    assert door.press(GREY)["outcome"] == "press_again"
    assert door.press(struct.pack("ii", RETRY, 1))["outcome"] == "press_again"
    Path(door.address).unlink()  # so that only the reopened reader can take the next connection
    door.reader.sendall(struct.pack("ii", FAILURE, TOO_HOT))
    door.connect()
    assert door.press(pixels(impression(0, 1)))["match"]["subject"] == "ada"
    door.process.terminate()
    assert door.process.wait(60) == 0


def test_a_reader_that_fails_ends_the_command(scan, site):
    door = scan("--data", site.data)
    assert door.press(struct.pack("ii", FAILURE, 0))["error"]["reason"] == "reader"
    assert door.process.wait(60) == 2


def test_once_exits_as_identify_does(scan, site, impression):
    door = scan("--data", site.data, "--once", "--group", "nobody's")
    assert door.press(pixels(impression(1, 1)))["outcome"] == "no_match"
    assert door.process.wait(60) == 1


def test_a_desk_asks_again_until_the_presses_are_enough(scan, site, add_key, impression):
    desk = scan("--key", add_key("--role", "enroller"), "--enroll", "dee", "--finger", 2, "--detail", "badge=7")
    assert desk.press(GREY)["outcome"] == "press_again"
    enrolled = desk.press(pixels(impression(4)))
    assert site.client.verify("dee", impression(4, 1))["verified"]
    assert site.client.remove("dee", finger=2) == {"removed": 1}
    assert (enrolled["outcome"], enrolled["details"], desk.process.wait(60)) == ("enrolled", {"badge": "7"}, 0)
