"""Themes, colours and glyphs. A colour always comes with a glyph or a word."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_config_path
from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.content import Content
from textual.theme import Theme

from workbench.common.text import at_least, at_most, printable, words
from workbench.pages.glyphs import GLYPHS
from workbench.tui.snapshot import Line

DARK = Theme(
    "workbench-dark",
    primary="#6ea8d8",
    accent="#6ea8d8",
    foreground="#d8dce3",
    background="#14171c",
    surface="#1c2128",
    panel="#272e38",
    success="#58b874",
    warning="#dcab4a",
    error="#e5675f",
)
LIGHT = Theme(
    "workbench-light",
    primary="#1f63a8",
    accent="#1f63a8",
    foreground="#22272e",
    background="#fbfaf7",
    surface="#f0eee8",
    panel="#e1ded5",
    success="#1d7f42",
    warning="#9a6700",
    error="#c4302b",
    dark=False,
)
_STYLES = {
    "$text-success": (
        "pass",
        "better",
        "held",
        "met",
        "supported",
        "reproduced",
        "added",
        "adopted",
        "good",
    ),
    "$text-error": (
        "fail",
        "worse",
        "missed",
        "no_gain",
        "not_reproduced",
        "eliminated",
        "removed",
        "bad",
    ),
    "$text-warning": ("no_signal", "error", "unclear", "inconclusive", "stale", "broken"),
    "$text-primary": ("running", "queued", "to_adopt"),
    "$foreground 65%": ("quiet", "set_aside", "lost", "unfinished"),
    "bold": ("heading",),
}
_STYLE_OF = {term: style for style, terms in _STYLES.items() for term in terms}
_GLYPHS = {**GLYPHS, "running": "◌", "queued": "…", "lost": "–", "unfinished": "–"}


def terminal_colours(theme: Theme) -> TerminalTheme:
    """The theme's colours as an ANSI palette, so that "red" in Rich's tables is its red."""
    named = (theme.background, theme.error, theme.success, theme.warning, *[theme.primary] * 3)
    colours = [Color.parse(str(each)).rgb for each in (*named, theme.foreground)]
    return TerminalTheme(colours[0], colours[-1], colours)


def style_of(term: str) -> str:
    """The style of an outcome, a verdict, a status, or a tone such as "quiet"."""
    return _STYLE_OF.get(term, "")


def text(content: str, tone: str = "") -> Content:
    """Makes content that shows any text as typed. A plain str would be read as markup."""
    plain = Content(printable(content))
    return plain.stylize(style) if (style := style_of(tone)) else plain


def glyph(term: str) -> Content:
    """The coloured sign for an outcome or a status, such as ✓."""
    return text(_GLYPHS[term], term)


def outcome_now(outcome: str, alive: bool) -> str:
    """The outcome to show for a run: "unfinished" if it was running when its batch died."""
    return "unfinished" if outcome == "running" and not alive else outcome


def word(term: str) -> Content:
    """An outcome, a verdict or a status in words, in its colour."""
    return text(words(term), term)


def interval_text(low: float, high: float) -> str:
    """Such as "45–75%", rounded outwards."""
    return f"{at_least(low).removesuffix('%')}–{at_most(high)}"


def paragraphs(lines: Iterable[Line | Content]) -> Content:
    """Joins lines into one piece of content. A line is content, or a text and its tone."""
    return Content("\n").join(x if isinstance(x, Content) else text(*x) for x in lines)


def remembered_theme() -> str:
    try:
        return _theme_file().read_text(errors="replace").strip()
    except OSError:
        return DARK.name


def remember_theme(name: str) -> None:
    with suppress(OSError):  # A read-only home only means that it is forgotten.
        _theme_file().parent.mkdir(parents=True, exist_ok=True)
        _theme_file().write_text(name)


def _theme_file() -> Path:
    return Path(os.environ.get("WORKBENCH_CONFIG") or user_config_path("workbench")) / "theme"
