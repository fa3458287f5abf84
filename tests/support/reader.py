"""Runs `edged scan` on libfprint's own virtual reader."""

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

import pytest
from PIL import Image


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
