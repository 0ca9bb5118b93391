"""Guesses which parts an input needs in order to pass at all, such as its question.

A smallest input without them would fail for another reason than its culprit.
"""

import numpy as np

from workbench.evidence.blame.confirmation import OutcomesByMix
from workbench.evidence.blame.suspicion import Mix

# A piece is needed if having it adds this much to the logarithm of the odds of passing.
_NEEDED = 0.5
_SHRINKAGE, _ROUNDS = 1.0, 20


def needed_pieces(runs: OutcomesByMix, pieces: int) -> Mix:
    """By a logistic regression, since the search did not choose its mixes evenly."""
    rows = [(mix, outcome) for mix, outcomes in runs.items() for outcome in outcomes]
    has = np.array([[piece in mix for piece in range(pieces)] + [True] for mix, _ in rows], float)
    passed = np.array([outcome == "pass" for _, outcome in rows], float)
    penalty = np.diag([_SHRINKAGE] * pieces + [_SHRINKAGE / 100])  # The last is the intercept.
    weights = np.zeros(pieces + 1)
    for _ in range(_ROUNDS):  # Newton's method.
        chances = 1 / (1 + np.exp(-has @ weights))
        slope = has.T @ (passed - chances) - penalty @ weights
        weights += np.linalg.solve((has.T * chances * (1 - chances)) @ has + penalty, slope)
    return frozenset(np.flatnonzero(weights[:-1] > _NEEDED).tolist())
