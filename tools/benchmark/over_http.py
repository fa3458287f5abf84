"""The client's methods, as JSON over one HTTP connection."""

import base64
import json
from http.client import HTTPConnection
from typing import Any

from edged.api.errors import PoorQualityError
from edged.api.operations import Operations
from edged.api.wire import Reply


class OverHttp(Operations):
    def __init__(self, port: int, token: str) -> None:
        self._connection = HTTPConnection("127.0.0.1", port)
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def exchange(self, message: dict[str, Any], repeatable: bool = False) -> Reply:
        fields = {name: value for name, value in message.items() if name not in ("op", "v")}
        body = json.dumps(fields, default=lambda data: base64.b64encode(data).decode()).encode()
        self._connection.request("POST", f"/v1/{message['op']}", body, self._headers)
        reply: Reply = json.load(self._connection.getresponse())
        if error := reply.get("error"):
            raise (PoorQualityError if error["code"] == PoorQualityError.code else SystemExit)(error["message"])
        return reply

    def close(self) -> None:
        self._connection.close()
