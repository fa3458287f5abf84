"""The fleet's metrics, which docs/fleet.md lists."""

import time
from collections.abc import Iterator
from datetime import datetime

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from edged.service.fleet import Standing


class FleetCollector(Collector):
    def __init__(self, standing: Standing) -> None:
        self._standing = standing

    def collect(self) -> Iterator[GaugeMetricFamily]:
        fleet = self._standing.describe()
        yield GaugeMetricFamily("edged_fleet_connected", "Whether the broker is reached.", fleet["connected"])
        yield GaugeMetricFamily("edged_fleet_ready", "Whether this daemon may decide.", fleet["ready"])
        yield GaugeMetricFamily(
            "edged_fleet_troubled", "Whether this daemon's fleet has a problem.", bool(fleet["problem"])
        )
        meanings = {
            "lag_seconds": "Age of the oldest change that a door is not known to have.",
            "silence_seconds": "Time since a door and the head last heard each other.",
            "ready": "Whether a door has loaded, and has had word within its limit.",
            "troubled": "Whether a door has a problem, which `edged fleet list` names.",
        }
        families = {
            name: GaugeMetricFamily(f"edged_fleet_door_{name}", text, labels=["door"])
            for name, text in meanings.items()
        }
        for door in fleet["doors"]:
            heard = door["last_heard"]
            values = {
                "lag_seconds": door["lag_seconds"],
                "silence_seconds": abs(time.time() - datetime.fromisoformat(heard).timestamp()) if heard else None,
                "ready": door["lag_seconds"] is not None and door["state"] != "lapsed",
                "troubled": bool(door["problem"]),
            }
            for name, value in values.items():
                if value is not None:
                    families[name].add_metric([door["name"]], value)
        yield from families.values()
