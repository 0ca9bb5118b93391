"""Stated limits, each well above real use. docs/reference/scenarios.md has the main ones."""

FILE_BYTES = 20_000_000
NESTING = 20
CASES = 10_000
# The cells of a grid, and those times its rows.
CELLS = 100
CELL_ROWS = 1_000_000
# A file of rows, and all the images that its rows name.
ROWS = 100_000
ROWS_BYTES = 100_000_000
IMAGES_BYTES = 2_000_000_000
# The turns of all the loops, and the calls, in filling one Jinja template once.
TEMPLATE_STEPS = 1_000_000
RUNS = 100_000
CONCURRENCY = 256
USD = 1_000_000
FIXTURE_FILES = 100_000
# That `blame` searches. Each is copied to a temporary folder.
COMMITS = 256
REPLY_CHARS = 10_000_000
# Kept of what one grader prints in one run.
PRINTED_CHARS = 1_000_000
PATTERN_SECONDS = 2.0
# The model calls in one run, and the size of one that a program sends through the gateway.
STEPS = 1_000
EMBEDDINGS = 10_000
REQUEST_BYTES = 64_000_000
TOOL_RESULT_CHARS = 1_000_000
# A log that `capture` reads, and one JSON value in it, which is held whole.
LOG_BYTES = 4_000_000_000
LOG_VALUE_BYTES = 100_000_000

# A command prints this many characters whole. Longer output comes in pages, of a size that a coding
# agent's shell passes on uncut.
WHOLE_OUTPUT = 100_000
PAGE = 25_000
