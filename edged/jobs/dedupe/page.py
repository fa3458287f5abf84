"""One self-contained HTML page that shows each pair, for a person to judge."""

from html import escape

from edged.formats.standards.positions import FINGERS
from edged.jobs.dedupe.job import Duplicate, Outcome
from edged.jobs.pair_picture import draw_pair

MOST_PICTURES = 200
"""Most pairs shown, at about 100 KB each. They are the pairs nearest the threshold, which most need a look."""

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Subjects who share a finger</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 56rem; margin: 2rem auto; padding: 0 1rem; }
figure { margin: 2rem 0; }
figcaption { overflow-wrap: anywhere; }
svg { width: 49%; }
.unpaired { opacity: 0.6; }
</style>
<h1>Subjects who share a finger</h1>
"""


def page(outcome: Outcome) -> str:
    shown = outcome.duplicates[::-1][:MOST_PICTURES]
    summary = (
        f"<p>Pairs of subjects among {outcome.prints:,} prints that score {outcome.threshold:.1f} or more:"
        f" {len(outcome.duplicates):,}. Shown here, weakest first: {len(shown):,}."
        " The ridges are redrawn from the stored templates, so guard this page as you would the prints.</p>\n"
    )
    return _HEAD + summary + "".join(_figure(duplicate) for duplicate in shown) + "</html>\n"


def _figure(duplicate: Duplicate) -> str:
    pictures = draw_pair(duplicate.first.stored.template, duplicate.second.stored.template).pictures
    names = [
        f"<b><bdi>{escape(one.subject)}</bdi></b> ({FINGERS[one.stored.finger]})"
        for one in (duplicate.first, duplicate.second)
    ]
    return (
        f"<figure><figcaption>{' and '.join(names)}: score {duplicate.score:.1f}</figcaption>"
        f"{''.join(pictures)}</figure>\n"
    )
