"""The report of a whole investigation: what it says, and its Markdown and HTML."""
