"""The base of the fleet's data types, which are JSON in a file and msgpack in a message."""

import os
from pathlib import Path
from typing import Self

import msgpack
from pydantic import BaseModel, ConfigDict

from edged.api.durable import hand_over, replace_file
from edged.api.errors import BadRequestError, ExistsError


class Document(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64", allow_inf_nan=False)

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def packed(self) -> bytes:
        return bytes(msgpack.packb(self.model_dump(), unicode_errors="surrogatepass"))

    @classmethod
    def unpacked(cls, packed: bytes) -> Self:
        """Raises ValueError for bytes that are no such document."""
        return cls.model_validate(msgpack.unpackb(packed, unicode_errors="surrogatepass"))

    @classmethod
    def read(cls, path: Path, what: str) -> Self:
        try:
            return cls.model_validate_json(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise BadRequestError(f"Cannot read {path}: {error.strerror}.", reason="file") from None
        except ValueError:
            raise BadRequestError(f"{path} is damaged, or is not {what}.", reason="file") from None

    def write(self, path: Path) -> None:
        replace_file(path, self._text().encode())

    def write_new(self, path: Path) -> None:
        """Writes a file that the user named, and will carry elsewhere."""
        try:
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8") as file:
                file.write(self._text())
        except FileExistsError:
            raise ExistsError(f"{path} exists. Move it, or name another file.") from None

    def _text(self) -> str:
        return self.model_dump_json(indent=2) + "\n"


def private_folder(path: Path) -> None:
    if not path.is_dir():
        path.mkdir(mode=0o700)
        hand_over(path)
