"""The report as one self-contained page, with no script and no request to anywhere."""

from datetime import datetime
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from workbench.common.text import count, printable
from workbench.pages.glyphs import GLYPHS
from workbench.pages.markdown import NAME
from workbench.pages.parts import Heading, Quoted, Rows, as_text, flattened
from workbench.report.write_up.comparison import HEADINGS
from workbench.report.write_up.contents import WriteUp

_CHART_POINTS = 200


def as_html(report: WriteUp) -> str:
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    pages.filters["with_names"] = _with_names
    pages.filters |= {"flattened": flattened, "as_text": as_text}
    pages.tests["heading"] = lambda part: isinstance(part, Heading)
    pages.tests["quoted"] = lambda part: isinstance(part, Quoted)
    pages.tests["rows"] = lambda part: isinstance(part, Rows)
    curve = report.curve
    return pages.get_template("report.html").render(
        report=report,
        headings=HEADINGS,
        glyphs=GLYPHS,
        spend=curve.sampled(_CHART_POINTS) if curve.totals else [],
        times=[
            f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M:%S}"
            for at in curve.times[:1] + curve.times[-1:]
        ],
        count=count,
    )


def _with_names(sentence: str) -> Markup:
    """A plain `name` in backticks becomes code. All of it is escaped."""
    parts = NAME.split(printable(sentence))
    parts[1::2] = [Markup("<code>{}</code>").format(name[1:-1]) for name in parts[1::2]]
    return Markup().join(parts)
