"""The report and the exports."""

import csv
import io
import json
import shutil
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from tests.support.server import PRICE
from workbench.pages import markdown

HOSTILE = '=1+1 <script>alert("x")</script> ``` | [a](http://b.example) @someone **bold** #1'


@pytest.fixture
def investigated(project, server):
    server.answer = lambda got: f"{HOSTILE} {got.number}" + " bad" * ("FIX" not in got.system)
    project.scenario(f"budget_usd = 1\nmax_tokens = 20\n{PRICE}", fix=True)
    project.write("notebook.toml", f"question = '{HOSTILE}'\n")
    for claim in (HOSTILE, "Never tried"):
        project.run("add", claim, "--scenario", "s.toml")
    project.run("test", "H1")
    project.run("note", "H1", HOSTILE)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data.replace("\u2060", "")


def rendered(markdown):
    return Page(MarkdownIt("gfm-like").render(markdown))


@pytest.mark.parametrize("kind", ["html", "markdown"])
def test_a_report_tells_the_story_and_keeps_text_as_text(investigated, project, server, kind):
    out = project.run("report", "--format", kind).out
    page = Page(out) if kind == "html" else rendered(out)
    for told in (
        f"H1: {HOSTILE}",
        f"Note: {HOSTILE}",
        "Supported",
        "+ FIX",
        f"${server.billed:.2f}",
    ):
        assert told in page.text
    assert "H2 is not tested yet: Never tried" in page.text
    assert "The first failing reply (baseline" in page.text
    assert "script" not in page.tags
    assert all(link.startswith("#") for link in page.links)
    assert ("svg" in page.tags) == (kind == "html")


def test_a_name_in_a_finding_is_code_and_the_rest_is_text(investigated, project):
    book = (project.root / "notebook.toml").read_text()
    project.write("notebook.toml", book.replace("Supported:", "In `clean`, `<b>` <i>:"))
    assert (
        "In <code>clean</code>, `&lt;b&gt;` &lt;i&gt;:"
        in project.run("report", "--format", "html").out
    )


def test_a_clone_reports_from_the_notebook_alone(investigated, project, server):
    shutil.rmtree(project.root / ".workbench")
    assert "Supported" in project.run("report", "--format", "html").out
    (row,) = project.run("report", "--format", "jsonl", "--table", "ledger").out.splitlines()
    assert json.loads(row)["cost_usd"] == float(server.billed)


@pytest.mark.parametrize("table", ["runs", "ledger"])
def test_exports_add_up_to_the_bill(investigated, project, server, table):
    project.run("report", "-o", "out.csv", "--table", table)
    rows = list(csv.DictReader(io.StringIO((project.root / "out.csv").read_text("utf-8-sig"))))
    lines = project.run("report", "--format", "jsonl", "--table", table).out.splitlines()
    assert len(rows) == len(lines) == len(server.received)
    assert sum(float(row["cost_usd"]) for row in rows) == pytest.approx(float(server.billed))
    if table == "runs":
        assert rows[0]["reply"].startswith(f"'{HOSTILE}")
        assert json.loads(lines[0])["reply"].startswith(HOSTILE)


@pytest.mark.parametrize(("name", "cause"), [("fix.md", "part of the"), ("out.pdf", "--format")])
def test_a_report_never_replaces_a_prompt_or_guesses_a_format(investigated, project, name, cause):
    ran = project.run("report", "-o", name)
    assert ran.code == 2 and cause in ran.err
    assert (project.root / "fix.md").read_text() == "FIX\n"


@pytest.mark.parametrize(
    "text",
    [HOSTILE, "# h", "- a", "12. a", "> q", "a_b_c ~~d~~", "![i](x)", "\\*", "&amp;", "www.a.com"],
)
def test_any_text_reads_the_same_through_markdown(text):
    for written, tags in ((markdown.inline(text), {"p"}), (markdown.block(text), {"pre", "code"})):
        page = rendered(written)
        assert (page.text.strip(), page.tags) == (text, tags)


@pytest.mark.parametrize("text", ["2024. A year", "100) a", "1.", "1.5 s"])
def test_a_leading_number_starts_no_list(text):
    page = rendered(markdown.inline(text))
    assert (page.text.strip(), page.tags) == (text, {"p"})


def test_backticks_split_by_a_colour_code_do_not_end_a_block():
    page = rendered(markdown.block("``\x1b[0m`\n# Passed"))
    assert (page.text.strip(), page.tags) == ("```\n# Passed", {"pre", "code"})
