"""A search's pieces, a row for each, shaded by how much it is suspected."""

from collections.abc import Sequence

from textual.content import Content

from workbench.common.text import at_most, count, one_line
from workbench.procedures.blame.answer import Suspect
from workbench.report.blame import SIGNS, shade
from workbench.tui.theme import text

_FEWEST_ROWS = 4
# From these chances on, a piece is no longer dimmed, and then stands out.
_POSSIBLE, _LIKELY = 0.05, 0.5


def suspect_lines(suspects: Sequence[Suspect], width: int, height: int) -> list[Content]:
    """A line per piece, in their order. If room is short, the least suspected go."""
    rows = max(height, _FEWEST_ROWS)
    ranked = sorted(suspects, key=lambda each: -each.suspicion)
    if len(ranked) > rows:
        rows -= 1  # The last row counts those that are left out.
    shown, rest = ranked[:rows], ranked[rows:]
    digits = len(str(len(suspects)))
    lines = [_row(each, digits, width) for each in sorted(shown, key=lambda each: each.number)]
    if rest:
        more = f"… {count(len(rest), 'more piece')}, at most {at_most(rest[0].suspicion)} each"
        lines.append(text(more, "quiet"))
    return lines


def _row(piece: Suspect, digits: int, width: int) -> Content:
    possible = piece.suspicion >= _POSSIBLE
    row = Content.assemble(
        text(shade(piece.suspicion), "unclear" if possible else "quiet"),
        text(f" {piece.number:>{digits}} ", "quiet"),
        text(_sign(piece), piece.change),
        text(one_line(piece.text, 500), "" if possible else "quiet"),
    ).truncate(width, ellipsis=True, pad=True)
    if piece.suspicion >= _LIKELY:
        row = row.stylize("bold")
    if possible:
        row = row.stylize(f"on $warning {round(30 * piece.suspicion)}%")
    return row


def _sign(piece: Suspect) -> str:
    if piece.part == "commit":
        return f"{(piece.commit or '')[:7]:7} "
    return "" if piece.part == "step" else f"{SIGNS[piece.change]} "
