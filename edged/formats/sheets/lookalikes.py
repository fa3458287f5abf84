"""Columns that are not recognised, but that look as if they limit access or hold secrets."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from functools import lru_cache

from edged.api.names import tidied
from edged.formats.sheets.cells import STATUSES
from edged.formats.sheets.dates import is_future

MISSPELT = 0.85
"""How like a known heading one must be to look like it: `valid_untill` is, and `valid_id` is not."""

_SECRET = (
    r"(\b|user|door|card|staff|duress)pins?(\b|code|no|num|hash)|pass ?(word|wd|wort|code|phrase)|\bpwd?\b|^pass$"
    r"|\bp i n\b|secret\b|(door|access|keypad|entry|security|duress|alarm) ?code"
    r"|kennwort|geheimzahl|mot de passe|contraseña|\bclave\b|\bsenha\b|รหัสผ่าน|密码|비밀번호"
)
_SHUT = (
    r"suspen|inactiv|not active|deactivated|disabl|blocked|locked|banned|barred|revoked|black ?list|terminated"
    r"|resigned|deleted|archived|^left$|^leaver$|gesperrt"
)
_OPEN = r"\bactive\b|isactive|enable|employed|allowed|^valid$|\baktiv\b|\bactivo\b|\bactif\b"
_LIMITS = {
    "valid_from": r"\bstart|\bbegin|\bfrom\b|effective|\bactivation|commence|first day|not before|gültig (ab|von)",
    "valid_until": (
        r"expir|\bexp\b|validity|valid (to|thr|for|date|period)|until|\btill?\b|\bthr(u|ough)\b|finish"
        r"|\bend(s|ing|date|time)?\b|^to( date)?$|date to$|not after|last (work\w* )?da(y|te)|leav(ing|e date)"
        r"|date (left|out)|left on|final da(y|te)|off ?board|retire|dismiss"
        r"|termination|term date|resign|separation|departure|\bexit\b|deactivation|check ?out"
        r"|gültig|ablauf|austritt|befrist|ende\b|\bbis\b|\bfin\b|échéance|validit|vencim|caduc|vigencia|valid(ade|ez)"
        r"|scadenza|หมดอายุ|สิ้นสุด|有效|到期|截止|离职|만료"
    ),
    "erase_at": r"\beras|\bdelet(e|ion)\b|purge|retention",
    "groups": r"group|\baccess\b(?!.*card)|\bdoors?\b|(?<!time )\bzones?\b|\bareas?\b|gruppe|grupo|กลุ่ม",
    "cards": r"card|\bbadge|\bfobs?\b|rfid|\bnfc\b|mifare|\bprox\b|wiegand|\bcsn\b|\bbit\b|karte|ausweis|tarjeta|卡号",
    "active": r"status|statut|\bestado\b|สถานะ|状态",
}
"""The words of a heading that suggest each field, whatever other columns there are."""
_STAND_INS = {
    "valid_from": r"\bhire|\bjoin|(employment|entry) date|date of employment|eintritt",
    "groups": r"department|\bdept|\bteams?\b|division|abteilung|département|departamento|แผนก|部门",
}
"""The words that suggest a field only if it has no column: beside `groups`, a department is a mere fact."""
_HARMLESS = r"marital|blood|\bage\b|ethnic|area code"


def is_secret(heading: str) -> bool:
    """Whether a column with this heading would hold PINs or passwords."""
    return _has(_SECRET, heading)


def status_field(heading: str) -> str | None:
    """Whether a "yes" under this heading would mean `suspended` or `active`, if the heading tells."""
    return "suspended" if _has(_SHUT, heading) else "active" if _has(_OPEN, heading) else None


def resembled(heading: str, texts: Collection[str], lacking: dict[str, str]) -> str | None:
    """The field that a column looks like, by its heading or its cells. `lacking` has the absent fields by heading."""
    if _has(_HARMLESS, heading):
        return None
    patterns = [*_LIMITS.items(), *(each for each in _STAND_INS.items() if each[0] in lacking.values())]
    if field := status_field(heading) or next((field for field, words in patterns if _has(words, heading)), None):
        return field
    for close in get_close_matches(_words(heading).replace(" ", ""), lacking, 1, MISSPELT):
        return lacking[close]
    if any(text.casefold() in STATUSES for text in texts):
        return "active"
    return "valid_until" if any(map(is_future, texts)) else None


def _has(pattern: str, heading: str) -> bool:
    return bool(re.search(pattern, _words(heading)))


@lru_cache(maxsize=4096)
def _words(heading: str) -> str:
    """The heading in lower case, with a space wherever there was punctuation, a digit or a new capital."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[\x00-@\[-`{-~]", " ", tidied(heading)).lower().split())
