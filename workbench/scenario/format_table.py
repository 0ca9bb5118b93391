"""Other tools' scenario formats, by file suffix. To add one, add a line.

Each names a function that takes the file's path and the `Flags`, and returns a `Scenario`.
"""

FORMATS = {".json": "workbench.importers.promptdiff.load:load_promptdiff"}
# The format whose keys `Flags` hold. With flags, a file of any name is read in this format.
FORMAT_OF_FLAGS = ".json"
