"""Builds the small synthetic gallery that pins the stored format, with its key beside it.

    python -m tools.fixture tests/fixtures/format-3.tar.xz

Run it once for each format. Later versions must go on opening the file as it is.
"""

import argparse
import tarfile
import tempfile
from pathlib import Path

from edged import Engine
from edged.gallery.maintenance import backups
from edged.gallery.store.keyring import make_key
from edged.synthetic import Finger

SUBJECTS = {"ada": {2: 1, 7: 2}, "Zoë/李": {0: 3}, "007": {1: 4}}
"""Each subject's positions, with the seeds of their fingers."""
RECORD = {"groups": ["lab"], "details": {"badge": "B-70714"}, "valid_until": "2999-01-01T00:00:00Z"}
"""Ada's."""


def build(archive: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        key = Path(scratch, "gallery.key")
        make_key(key)
        with Engine(Path(scratch, "gallery"), gallery_key=key) as engine:
            for subject, seeds in SUBJECTS.items():
                prints = [{"data": Finger(seed).impression(0), "finger": finger} for finger, seed in seeds.items()]
                engine.enroll(subject, prints)
            engine.call("update", subject="ada", **RECORD)
        backups.back_up(Path(scratch, "gallery"), Path(scratch, "copy"), key)
        archive.parent.mkdir(exist_ok=True)
        with tarfile.open(archive, "w:xz") as tar:
            tar.add(Path(scratch, "copy"), "gallery", filter=anonymous)
            tar.add(key, key.name, filter=anonymous)


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.mtime = member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    build(parser.parse_args().archive)


if __name__ == "__main__":
    main()
