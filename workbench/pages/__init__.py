"""The parts of a page, and how a terminal and Markdown draw them."""
