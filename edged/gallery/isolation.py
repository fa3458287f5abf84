"""Reads a file whose pages are damaged from another process, since such pages can crash LMDB."""

import os
import resource
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

from edged.api.errors import StorageError
from edged.gallery import files
from edged.gallery.database import Database
from edged.gallery.sealing import Seal
from edged.gallery.tables import Header, Writing


class IsolatedDatabase:
    """Stands in for a Database until the file is rewritten. A value whose reading crashes is missing."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.size = path.stat().st_size
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, path],
                stdin=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,
            )

    def close(self) -> None:
        with suppress(OSError):
            self._connection.send(None)
        self._connection.close()
        self._process.wait()

    def renew(self) -> None:
        """Nothing is ever written."""

    def get(self, table: bytes, key: bytes) -> bytes | None:
        value: bytes | None = self._ask("get", table, key)
        return value

    def get_many(self, table: bytes, keys: list[bytes]) -> dict[bytes, bytes]:
        return {key: self.get(table, key) or b"" for key in keys}

    def items(self, table: bytes, most: int) -> list[tuple[bytes, bytes]]:
        return self._ask("items", table, most) or []

    def write(self, seal: Seal, add: Callable[[Writing], Header]) -> Header:
        raise files.damaged(self._path, "its pages are out of order")

    def _ask(self, *request: object) -> Any:
        try:
            self._connection.send(request)
            return self._connection.recv()
        except (OSError, EOFError) as error:  # not the same as a missing value, which a rewrite would give up
            raise StorageError(f"The process that reads {self._path} has stopped.", reason="io") from error


def _supervise(path: Path, connection: Connection) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    while True:
        reader = os.fork()
        if not reader:
            _answer(path, connection)
            os._exit(0)
        if not os.WIFSIGNALED(os.waitpid(reader, 0)[1]):
            return
        connection.send(None)


def _answer(path: Path, connection: Connection) -> None:
    database = None
    with suppress(EOFError):
        while request := connection.recv():
            method, *arguments = request
            try:
                database = database or Database(path, readonly=True)
                connection.send(getattr(database, method)(*arguments))
            except StorageError:
                connection.send(None)


if __name__ == "__main__":
    _supervise(Path(sys.argv[1]), Connection(sys.stdin.fileno()))
