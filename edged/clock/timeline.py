"""What is known of the time, from the wall clock and from uptime. These are pure rules; docs/clock.md explains them."""

import math
from typing import Literal, NamedTuple, TypeAlias

from edged.api.fields import DAY
from edged.clock.reading import Reading

HOUR = 3600
TOLERANCE = 300.0
"""Seconds by which the wall clock may be stepped without that counting as a jump."""
SAVE_SECONDS = 60.0
"""Seconds between writes of the timeline.

It trades wear on flash against the time that a power cut leaves uncounted.
"""
BOOTING_SECONDS = 900.0
"""Uptime within which a board with no battery is expected to get the time from its network."""
LONGEST_OFF = 31 * DAY
"""The largest jump at a boot that is taken for time switched off, and raises no alert."""
LASTING_SHARE, LEAST_LASTING, MOST_LASTING = 0.1, HOUR, 7 * DAY
"""A jump ahead is accepted once it has lasted this share of its size, within these bounds."""
CORRECTABLE = 7 * DAY
"""Seconds after a jump is accepted in which a step back, in the same boot, is taken for its correction."""
CORRECTABLE_OFF = DAY
"""The most time switched off that a correcting step may take back, as when a clock woke in the wrong zone."""

Jump: TypeAlias = Literal["ahead", "behind"]


class Timeline(NamedTuple):
    """What is known of the time, in Unix seconds. Every time but the wall clock's is carried forward by uptime."""

    at: Reading
    passed: float
    """The latest time that is known to have passed."""
    believed: float
    """`passed`, and the time that the machine seems to have been switched off."""
    claimed: float
    """The least that the wall clock has shown since it got ahead of `passed`."""
    lasted: float = 0
    """Seconds for which the wall clock has been ahead of `passed`."""
    before_jump: float = math.inf
    """What `passed` would be without the jumps that can still be corrected."""
    correctable: float = 0
    """Seconds for which those jumps can still be corrected."""
    heard: float = -math.inf
    """The time that a fleet's head last said had passed. Its next word replaces it, also by an earlier one."""

    @classmethod
    def trusting(cls, at: Reading) -> "Timeline":
        return cls(at, at.wall, at.wall, at.wall)

    @property
    def now(self) -> float:
        """The latest that it may be. End dates are judged by it, and events stamped with it."""
        return max(self.at.wall, self.passed, self.heard)

    @property
    def earliest(self) -> float:
        """The time by which start dates are judged."""
        return max(self.believed, self.heard)

    @property
    def certain(self) -> float:
        """The time that both the wall clock and the count have reached. Only it may erase or delete anything."""
        return min(self.at.wall, self.passed)

    @property
    def jump(self) -> Jump | None:
        if self.at.wall < max(self.passed, self.heard) - TOLERANCE:
            return "behind"
        return "ahead" if self.at.wall > self.believed + TOLERANCE else None

    def advanced(self, to: Reading) -> "Timeline":
        rebooted = to.boot != self.at.boot
        elapsed = 0.0 if rebooted else max(to.uptime - self.at.uptime, 0.0)
        correctable = 0.0 if rebooted else self.correctable - elapsed
        wall, before_jump = to.wall, self.before_jump + elapsed if correctable > 0 else math.inf
        passed, heard = self.passed + elapsed, self.heard + elapsed
        if rebooted and wall < passed:
            passed += SAVE_SECONDS
        if before_jump - TOLERANCE <= wall < passed - TOLERANCE:
            return Timeline.trusting(to)._replace(before_jump=before_jump, correctable=correctable, heard=heard)
        if abs(wall - passed) <= TOLERANCE:
            passed = max(wall, passed - elapsed / 2)  # a wall clock that is a little behind is waited for at half pace

        believed = self.believed + elapsed
        switched_on = rebooted or to.uptime < BOOTING_SECONDS
        if wall - believed <= (LONGEST_OFF if switched_on else TOLERANCE):
            believed = wall

        off = wall - self.at.wall if rebooted and 0 < wall - self.at.wall <= LONGEST_OFF else 0.0
        claimed, lasted = min(self.claimed + elapsed, wall), self.lasted + elapsed + off
        size = claimed - passed
        if size > TOLERANCE and lasted >= min(max(LASTING_SHARE * size, LEAST_LASTING), MOST_LASTING):
            if size <= CORRECTABLE_OFF or claimed > believed + TOLERANCE:
                before_jump = min(before_jump, passed if size <= CORRECTABLE_OFF else believed)
                correctable = CORRECTABLE
            passed = claimed
        if claimed <= passed + TOLERANCE:
            claimed, lasted = wall, 0.0
        return Timeline(to, passed, max(believed, passed), claimed, lasted, before_jump, correctable, heard)

    def told(self, passed: float) -> "Timeline":
        """A fleet's head knows that this time has passed. That confirms a jump ahead with which it agrees."""
        if abs(self.at.wall - passed) <= TOLERANCE and passed > self.passed + TOLERANCE:
            return Timeline.trusting(self.at)
        return self._replace(heard=passed if passed > self.passed + TOLERANCE else -math.inf)
