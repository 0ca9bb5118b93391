"""The sign that every view shows for an outcome or a status."""

# Each has its own glyph, so that colour is never the only signal.
GLYPHS = {
    "pass": "✓",
    "fail": "✗",
    "no_signal": "∅",
    "error": "!",
    "open": "○",
    "supported": "✓",
    "eliminated": "✗",
    "inconclusive": "?",
    "set_aside": "–",
}
