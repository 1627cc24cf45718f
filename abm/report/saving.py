"""Saving a figure, with no browser."""

from pathlib import Path

import vl_convert

from abm.errors import InputError
from abm.report.html import Section, render_page
from abm.report.runtime import VEGA_LITE
from abm.report.style import Chart, specification


def save_figure(chart: Chart, path: str | Path) -> Path:
    """Write a chart in the house style as SVG, PDF, PNG or offline HTML, by the path's suffix."""
    path = Path(path)
    match path.suffix.lower():
        case ".svg":
            content = vl_convert.vegalite_to_svg(specification(chart), VEGA_LITE).encode()
        case ".pdf":
            content = vl_convert.vegalite_to_pdf(specification(chart), VEGA_LITE)
        case ".png":
            content = vl_convert.vegalite_to_png(specification(chart), VEGA_LITE, scale=2)
        case ".html":
            content = render_page(path.stem, "", [Section("", [chart])]).encode()
        case _:
            raise InputError(f"{path}: the name gives no format. End it in .svg, .pdf, .png or .html.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path
