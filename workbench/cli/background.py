"""The process that the app starts for a batch. It reads an order on stdin, and carries it out."""

import os
import pickle
import sys

from workbench.cli import exiting, experiments
from workbench.cli.paging import VARIABLE
from workbench.common.errors import InputError

if __name__ == "__main__":
    os.environ[VARIABLE] = "0"  # The app reads the store, so a long result needs no file.
    with exiting():
        order, queue, refusals = pickle.load(sys.stdin.buffer)
        try:
            sys.exit(experiments.run(order, as_json=True, quiet=True, queue=queue))
        except InputError as refusal:
            # The app words its next step as a key, so it needs the record.
            os.write(refusals, pickle.dumps(refusal.advice))
            raise
