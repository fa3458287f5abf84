"""The blocks that are done, a line each, so that an interrupted job goes on where it stopped. It holds no names."""

import json
import os
from pathlib import Path
from typing import TypeAlias

from edged.api.errors import ExistsError

Match: TypeAlias = tuple[int, int, float]
"""Two prints' ids and their score."""

_HEADING = b"edged dedupe progress\n"


class Checkpoints:
    def __init__(self, path: Path) -> None:
        self.path = path
        written = path.read_bytes() if path.exists() else b""
        if not written.startswith(_HEADING[: len(written)]):
            raise ExistsError(f"{path} is not a record of edged dedupe's progress. Name another file.")
        whole_lines = written[: written.rfind(b"\n") + 1]
        entries = map(json.loads, whole_lines.splitlines()[1:])
        self.done: dict[str, list[Match]] = {key: [tuple(match) for match in matches] for key, matches in entries}
        if whole_lines != written:
            os.truncate(path, len(whole_lines))

    def record(self, key: str, matches: list[Match]) -> None:
        self.done[key] = matches
        with self.path.open("ab") as file:
            heading = b"" if file.tell() else _HEADING
            file.write(heading + json.dumps([key, matches]).encode() + b"\n")
