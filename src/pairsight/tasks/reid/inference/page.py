"""The matches of a search as one HTML page that needs no other file."""

from functools import cache
from pathlib import Path

import jinja2

from pairsight.data import images
from pairsight.evaluation import drawing
from pairsight.evaluation.results import Picture
from pairsight.files import write_text
from pairsight.inference.records import Record
from pairsight.tasks.reid.inference.verdicts import describe_threshold, percent


def write_page(path: Path, search: Record) -> None:
    @cache
    def jpeg(reference: str) -> str:
        return Picture.of(drawing.thumbnail(images.load(reference), 160)).jpeg

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"jpeg": jpeg, "percent": percent}
    template = environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
    write_text(path, template.render(search, error_rates=describe_threshold(search)))
