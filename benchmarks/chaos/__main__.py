"""Run it with `python -m benchmarks.chaos`; `--help` lists the counts and the seed.

The seed fixes the faults, the caps and the moments; the system's scheduling is not fixed.
"""

import argparse

from benchmarks.chaos.caps import share_caps
from benchmarks.chaos.files import change_files
from benchmarks.chaos.kills import chaos
from benchmarks.chaos.process import SAFEGUARDS
from benchmarks.chaos.searches import SearchTrial

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200, help="Kills, on a failing server.")
    parser.add_argument("--gateway", type=int, default=100, help="The same, of a program's runs.")
    parser.add_argument("--searches", type=int, default=100, help="The same, of `improve`.")
    parser.add_argument("--faults", type=int, default=1000, help="Changes to a batch's files.")
    parser.add_argument(
        "--caps", type=int, default=1040, help="Faults among batches at their caps."
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--without", choices=SAFEGUARDS, help="Turn off a safeguard, to see the checks fail."
    )
    given = parser.parse_args()
    if given.kills:
        print(chaos(given.kills, given.seed), flush=True)
    if given.gateway:
        print(chaos(given.gateway, given.seed, gateway=True), flush=True)
    if given.searches:
        print(chaos(given.searches, given.seed, kind=SearchTrial), flush=True)
    if given.faults:
        print(change_files(given.faults, given.seed, watched=given.without != "watch"), flush=True)
    if given.caps:
        print(share_caps(given.caps, given.seed, without=given.without))
