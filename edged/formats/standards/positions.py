"""The position codes that ISO 19794 and ANSI/NIST-ITL share."""

_DIGITS = ("thumb", "index finger", "middle finger", "ring finger", "little finger")
FINGERS = ("unknown finger", *(f"{hand} {digit}" for hand in ("right", "left") for digit in _DIGITS))
"""The names of positions 0 to 10."""

PLAIN_THUMBS = {11: 1, 12: 6}
"""A card's plain thumbs, with the positions of the same thumbs rolled."""

RIGHT_SLAP, LEFT_SLAP, BOTH_THUMBS = 13, 14, 15
SLAPS = {RIGHT_SLAP: (2, 3, 4, 5), LEFT_SLAP: (10, 9, 8, 7), BOTH_THUMBS: (6, 1)}
"""The fingers of each slap, from left to right when they point up."""

_OTHERS = {
    11: "plain right thumb",
    12: "plain left thumb",
    13: "right four-finger slap",
    14: "left four-finger slap",
    15: "slap of both thumbs",
    16: "right extra digit",
    17: "left extra digit",
    18: "unknown friction ridge",
    19: "joint or tip",
}


def position_name(position: int) -> str:
    if position < len(FINGERS):
        return FINGERS[position]
    if 20 <= position <= 38 or 81 <= position <= 86:
        return f"palm (position {position})"
    if 40 <= position <= 54:
        return f"slap (position {position})"
    return _OTHERS.get(position, f"position {position}")
