"""Writing a web page from a template, so that the user's text stays text."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from holdfast.base.files import replace_file
from holdfast.errors import HoldfastError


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
