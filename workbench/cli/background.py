"""The process that the app starts for a batch. It reads an order on stdin, and carries it out."""

import pickle
import sys

from workbench.cli import exiting, experiments

if __name__ == "__main__":
    with exiting():
        order, queue = pickle.load(sys.stdin.buffer)
        sys.exit(experiments.run(order, as_json=True, quiet=True, queue=queue))
