"""Student's t distribution. Importing SciPy for it would add a good part to a warm gate's time."""

import math
from functools import cache


def central_probability(angle: float, dof: int) -> float:
    """Return P(|T| < sqrt(dof) tan(angle)), from the finite series in the angle's cosine."""
    cosine, odd = math.cos(angle), dof % 2
    term, total = cosine**odd, 0.0
    for power in range(odd, dof - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    series = math.sin(angle) * total
    return 2 / math.pi * (angle + series) if odd else series


@cache
def t_quantile(probability: float, dof: int) -> float:
    """Return the value below which T lies with this probability, for `dof` from 1 up."""
    if dof < 1 or not 0 < probability < 1:
        raise ValueError(f"Student's t has no quantile at {probability} with {dof} degrees")
    low, high, central = 0.0, math.pi / 2, abs(2 * probability - 1)
    for _ in range(52):  # one bit of the angle each time
        middle = (low + high) / 2
        low, high = (middle, high) if central_probability(middle, dof) < central else (low, middle)
    return math.copysign(math.sqrt(dof) * math.tan(low), probability - 0.5)
