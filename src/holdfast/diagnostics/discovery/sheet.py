"""One self-contained HTML page on the proposals, with example texts and pictures."""

import base64
import io
from pathlib import Path

from holdfast.diagnostics.discovery.advice import price
from holdfast.diagnostics.discovery.proposals import Discovery
from holdfast.diagnostics.pages import write_page
from holdfast.features.pretrained.pictures import read_image

_THUMBNAIL = (160, 160)


def write_sheet(discovery: Discovery, path: Path) -> None:
    content = {"discovery": discovery, "price": price, "thumbnail": _thumbnail}
    write_page("discovery/sheet.html.jinja", path, **content)


def _thumbnail(path: str) -> str:
    image, packed = read_image(path), io.BytesIO()
    image.thumbnail(_THUMBNAIL)
    image.save(packed, "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(packed.getvalue()).decode()}"
