"""`edged scan`, through libfprint's own virtual reader."""

import ctypes.util
import io
import json
import os
import select
import socket
import struct
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from PIL import Image

RETRY, FAILURE = -1, -2
"""Sent in place of a width, with the error's code as the height."""
TOO_HOT = 257
GREY = struct.pack("ii", 300, 300) + bytes([128]) * 300 * 300


def pixels(png):
    image = Image.open(io.BytesIO(png))
    return struct.pack("ii", *image.size) + image.tobytes()


class Scan:
    def __init__(self, stack, options, eventually):
        self.address = stack.enter_context(tempfile.TemporaryDirectory()) + "/reader"
        self.eventually = eventually
        self.stack = stack
        command = [sys.executable, "-m", "edged", "scan", "--reader", "virtual", *map(str, options)]
        environment = os.environ | {"FP_VIRTUAL_IMAGE": self.address, "FP_DRIVERS_WHITELIST": "virtual_image"}
        self.process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, env=environment))
        stack.callback(self.process.kill)
        self.connect()

    def connect(self):
        self.reader = self.stack.enter_context(socket.socket(socket.AF_UNIX))
        self.eventually(lambda: self.reader.connect_ex(self.address) == 0)

    def press(self, message):
        self.reader.sendall(message)
        assert select.select([self.process.stdout], [], [], 60)[0], "the press got no answer"
        return json.loads(self.process.stdout.readline())


@pytest.fixture
def scan(eventually):
    if not ctypes.util.find_library("fprint-2"):
        (pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip)("libfprint is not installed")
    with ExitStack() as stack:
        yield lambda *options: Scan(stack, options, eventually)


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
