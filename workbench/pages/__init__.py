"""The parts of a page, and how a terminal, Markdown and HTML draw them."""
