"""An evaluation as one HTML page that loads nothing else."""

import base64
import io
from importlib import resources
from typing import Any

from edged.api.errors import BadRequestError

try:
    import jinja2

    from edged.jobs.evaluation import charts
except ImportError as error:
    raise BadRequestError(
        'The report needs matplotlib and Jinja: in the checkout, run pip install ".[report]", or add --no-html.'
    ) from error

from edged.api.requests import Print
from edged.core.template import Grey
from edged.engine.prints.captures import decoded
from edged.engine.stopwatch import Stopwatch
from edged.formats.standards.positions import FINGERS
from edged.jobs.evaluation.pictures import pair_sheet
from edged.jobs.evaluation.samples import Sample
from edged.jobs.evaluation.study import Study
from edged.jobs.loading import load

LISTED_FILES = 200
"""Most refused files that the page lists. The JSON has them all."""


def page(title: str, study: Study, pictures: dict[str, list[str]]) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"percent": _percent, "count": "{:,}".format}
    template = environment.from_string(resources.files(__package__).joinpath("report.html").read_text("utf-8"))
    drawn = {name: _address("image/svg+xml", svg.encode()) for name, svg in charts.draw(study.results).items()}
    names = {"finger_names": FINGERS, "listed_files": LISTED_FILES}
    return template.render(title=title, charts=drawn, pictures=pictures, **names, **study.results)


def worst_pictures(study: Study, defaults: dict[str, Any]) -> dict[str, list[str]]:
    return {kind: [_pair(pair, defaults) for pair in pairs] for kind, pairs in study.worst.items()}


def _pair(pair: tuple[Sample, Sample], defaults: dict[str, Any]) -> str:
    templates = [sample.probe.template for sample in pair if sample.probe]
    file = io.BytesIO()
    pair_sheet(templates, [_image(sample, defaults) for sample in pair]).save(file, "JPEG", quality=85)
    return _address("image/jpeg", file.getvalue())


def _image(sample: Sample, defaults: dict[str, Any]) -> Grey | None:
    """The sample's image, or None if its file has gone since it was extracted. Its ridges are then redrawn."""
    print_ = load(sample.row, defaults)
    return decoded(print_, Stopwatch())[sample.view].image if isinstance(print_, Print) else None


def _address(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
