"""The script that draws charts in a browser."""

import os
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import altair as alt
import vl_convert

VEGA_LITE = ".".join(alt.VEGALITE_VERSION.split(".")[:2])


def vega_script() -> str:
    """Vega, Vega-Lite and Vega-Embed. Bundling takes seconds, so the result is kept beside the bytecode."""
    kept = Path(__file__).parent / "__pycache__" / f"vega-{VEGA_LITE}-{version('vl-convert-python')}.js"
    if kept.exists():
        return kept.read_text(encoding="utf-8")
    script = vl_convert.javascript_bundle(vl_version=VEGA_LITE)  # type: ignore[call-arg]
    with suppress(OSError):  # a read-only installation bundles each time
        kept.parent.mkdir(exist_ok=True)
        partial = kept.with_suffix(f".{os.getpid()}")
        partial.write_text(script, encoding="utf-8")
        partial.replace(kept)
    return script
