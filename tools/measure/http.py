"""What HTTP adds to an identification: `python -m tools.measure.http`.

One daemon is sent the same prints by each transport in turn, so that a change in the machine's speed strikes all alike.
The requests are encoded beforehand, and each transport keeps its connection.
"""

import base64
import http.client
import json
import ssl
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import cv2
import msgpack
import numpy as np
import zmq

from edged.server.child import ChildDaemon
from edged.synthetic import Finger

FINGERS = 10
ROUNDS = 30


def senders(wire: zmq.Socket, web: http.client.HTTPConnection, token: str, image: bytes) -> dict:
    frame = msgpack.packb({"v": 1, "op": "identify", "prints": [{"data": image}]})
    text = json.dumps({"prints": [{"data": base64.b64encode(image).decode()}]}).encode()
    form = b'--edge\r\nContent-Disposition: form-data; name="prints"; filename="p"\r\n\r\n%b\r\n--edge--\r\n' % image

    def over_socket() -> dict:
        wire.send(frame)
        return msgpack.unpackb(wire.recv())

    def over_http(body: bytes, kind: str) -> Callable[[], dict]:
        def send() -> dict:
            web.request("POST", "/v1/identify", body, {"Authorization": f"Bearer {token}", "Content-Type": kind})
            return json.load(web.getresponse())

        return send

    return {
        "local socket": over_socket,
        "JSON": over_http(text, "application/json"),
        "form": over_http(form, "multipart/form-data; boundary=edge"),
    }


def clocks(daemon: ChildDaemon) -> np.ndarray:
    """In milliseconds: the wall's, and both ends' processor time, which other work on the machine disturbs less."""
    own = time.clock_gettime(time.CLOCK_PROCESS_CPUTIME_ID)
    daemons = time.clock_gettime(~daemon.process.pid << 3 | 2)  # Linux's number for another process's clock
    return 1000 * np.array([time.perf_counter(), own + daemons])


def measure(scratch: Path, *flags: str) -> None:
    with ChildDaemon(scratch, *flags) as daemon, closing(zmq.Context.instance().socket(zmq.REQ)) as wire:
        wire.connect(daemon.endpoint)
        url = urlsplit(daemon.ready["http"])
        if url.scheme == "https":
            context = ssl.create_default_context(cafile=scratch / "http/certificate.pem")
            web = http.client.HTTPSConnection("127.0.0.1", url.port, context=context)
        else:
            web = http.client.HTTPConnection(url.netloc)
        token = daemon.client.add_key("measure", token=True, role="operator", rate=1e6)["token"]
        fingers = [Finger(seed) for seed in range(FINGERS)]
        for finger in fingers:
            daemon.client.enroll(str(finger.seed), finger.impression(0))
        images = [cv2.imencode(".png", finger.impression(1))[1].tobytes() for finger in fingers]
        times: dict[str, list[np.ndarray]] = {}
        for image in images * ROUNDS:
            for name, send in senders(wire, web, token, image).items():
                start = clocks(daemon)
                assert send()["match"]
                times.setdefault(name, []).append(clocks(daemon) - start)
    base = np.array(times.pop("local socket"))
    print(f"{url.scheme}, PNGs of {len(b''.join(images)) // FINGERS // 1000} KB. Medians in ms, wall and processor:")
    print("  the local socket takes", np.median(base, axis=0).round(2))
    for name, own in times.items():
        print(f"  {name} adds", np.median(own - base, axis=0).round(2))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        measure(Path(folder, "plain"), "--http", "127.0.0.1:0")
        measure(Path(folder, "secure"), "--http", "0.0.0.0:0")
