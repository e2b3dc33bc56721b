"""Self-contained web pages from templates, and that of `check`."""

import base64
import io
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from holdfast.base.files import replace_file
from holdfast.errors import HoldfastError
from holdfast.features.pretrained.pictures import read_image
from holdfast.metrics.metric import ACCURACY
from holdfast.monitoring.check import Check
from holdfast.monitoring.printing import effect_text, headline, period_lines, predicted_lines

_THUMBNAIL = (160, 160)


def check_report_path(path: Path) -> None:
    """Before the work is done. The suffix also keeps a slip from overwriting a table or a model."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise HoldfastError(
            f"The report is a web page, so its name must end in .html, unlike {path}."
        )


def write_page(template: str, path: Path, /, **content: Any) -> None:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    source = files(__package__).joinpath(template).read_text("utf-8")
    page = environment.from_string(source).render(content)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, page.encode(errors="replace"))
    except OSError as error:
        raise HoldfastError(f"Cannot write the report to {path}: {error.strerror}.") from error


def thumbnail(path: str) -> str:
    image, packed = read_image(path), io.BytesIO()
    image.thumbnail(_THUMBNAIL)
    image.save(packed, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(packed.getvalue()).decode()}"


def write_check_page(result: Check, path: Path) -> None:
    write_page(
        "check.html.jinja",
        path,
        result=result,
        label=result.predicted.index.name,
        headline=headline(result),
        predicted=predicted_lines(result),
        periods=period_lines(result),
        largest=result.problems.effect.max(),
        effect_text=effect_text,
        share=ACCURACY.show,
        thumbnail=thumbnail,
    )
