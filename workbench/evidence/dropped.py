"""Keeps dropped runs from helping an arm.

A run that breaks, refuses or says nothing enters no pass rate. An arm that does so in place of
failing would look better than it is. So a verdict must also hold with those runs as failures:

- `better` stands if a second test, which counts every dropped run as a failure, shows a gain too.
- Any other verdict that favours the arm with more dropped runs stands if it is the same with them
  as failures, or if by the last pair both arms have dropped about as many.
"""

from dataclasses import dataclass

from workbench.evidence.design import Observation, Verdict

FOR_PROPOSED: tuple[Verdict, ...] = ("better", "held", "same")
_FOR_BASELINE: tuple[Verdict, ...] = ("worse", "no_gain", "not_reproduced", "same")


def is_outage(baseline: Observation, proposed: Observation) -> bool:
    """Whether a pair broke in both arms, which says nothing about either."""
    return baseline.outcome == proposed.outcome == "error"


@dataclass
class Drops:
    """How many runs each arm has dropped."""

    baseline: int = 0
    proposed: int = 0

    def add(self, baseline: Observation, proposed: Observation) -> None:
        self.baseline += int(baseline.dropped)
        self.proposed += int(proposed.dropped)

    def could_explain(self, verdict: Verdict) -> bool:
        """Whether the verdict favours the arm that has dropped more runs."""
        if self.proposed > self.baseline:
            return verdict in FOR_PROPOSED
        return self.baseline > self.proposed and verdict in _FOR_BASELINE

    @property
    def in_both_arms(self) -> bool:
        return bool(self.baseline and self.proposed)

    @property
    def alike(self) -> bool:
        """Whether the counts are within two standard deviations of each other."""
        return (self.proposed - self.baseline) ** 2 <= 4 * (self.proposed + self.baseline)
