"""Quantiles of the beta distribution. SciPy has them, but takes a third of a second to import."""

import math
from itertools import count

_PRECISION = 1e-14
_MOST_STEPS = 200


def quantile(a: float, b: float, chance: float) -> float:
    """The value that a Beta(a, b) variable falls below with this chance, by Newton's method."""
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    low, high, x = 0.0, 1.0, a / (a + b)
    for _ in range(_MOST_STEPS):
        weight = math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta)
        if x < (a + 1) / (a + b + 2):  # The fraction converges quickly only on this side.
            below = weight / a / _continued_fraction(a, b, x)
        else:
            below = 1 - weight / b / _continued_fraction(b, a, 1 - x)
        low, high = (x, high) if below < chance else (low, x)
        density = weight / (x * (1 - x))
        step = (chance - below) / density if density else math.inf
        if abs(step) < 1e-8 * min(x, 1 - x):  # The error after a step is about its square.
            return x + step
        x = x + step if low < x + step < high else (low + high) / 2
        if high - low < _PRECISION:
            break
    return x


def _continued_fraction(a: float, b: float, x: float) -> float:
    """The denominator of the incomplete beta function (DLMF 8.17.22), by Lentz's method."""
    value, upper, lower = 1.0, 1.0, 0.0
    for n in count(1):
        m = n // 2
        top = -(a + m) * (a + b + m) if n % 2 else m * (b - m)
        term = top * x / ((a + n - 1) * (a + n))
        upper, lower = 1 + term / upper, 1 / (1 + term * lower)
        value *= upper * lower
        if n % 2 and abs(upper * lower - 1) < _PRECISION:
            break
    return value
