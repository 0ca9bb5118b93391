"""Bars made of characters, which can be read without colour."""

import math

from textual.content import Content

from workbench.tui.theme import text

ARM_WIDTH = 9  # Of the arm's name, which stands before its bar.


def rate_bar(count: tuple[int, int], interval: tuple[float, float] | None, width: int) -> Content:
    """Draws a pass rate as a dot between 0 and 100%, and its interval as a thick line."""
    if not interval:
        return text("┄" * width, "quiet")
    low, rate, high = (
        round(x * (width - 1)) for x in (interval[0], count[0] / count[1], interval[1])
    )
    return Content.assemble(
        text("┄" * low, "quiet"),
        text("━" * (rate - low) + "●" + "━" * (high - rate), "running"),
        text("┄" * (width - 1 - high), "quiet"),
    )


def share_bar(count: tuple[int, int], width: int) -> Content:
    """Draws a pass rate as a bar that is filled from the left."""
    filled = round(count[0] / count[1] * width) if count[1] else 0
    return text("▆" * filled, "running") + text("┄" * (width - filled), "quiet")


def budget_bar(used: float, reserved: float, width: int) -> Content:
    """Draws how much of a cap is spent and reserved. Both are given as shares of it."""
    spent = min(math.ceil(used * width), width)
    held = min(math.ceil((used + reserved) * width), width) - spent
    return Content.assemble(
        text("█" * spent, "unclear" if used >= 0.8 else "running"),
        text("▒" * held, "running"),
        text("┄" * (width - spent - held), "quiet"),
    )


def spend_chart(totals: list[float], cap: float | None, width: int, height: int) -> list[Content]:
    """Draws a bar chart, as rows from the top. `totals` is the running total at each column."""
    top = max(cap or 0, *totals, 1e-12)
    cap_row = None if cap is None else height - max(math.ceil(cap / top * height), 1)
    rows = []
    for row in range(height):
        floor = height - 1 - row
        eighths = [min(max(math.ceil((t / top * height - floor) * 8), 0), 8) for t in totals]
        filled = "".join(" ▁▂▃▄▅▆▇█"[each] for each in eighths).ljust(width)
        line = text(filled.replace(" ", "▔") if row == cap_row else filled, "running")
        rows.append(line.highlight_regex("▔+", style="$text-warning"))
    return rows
