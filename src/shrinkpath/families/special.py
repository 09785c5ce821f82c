"""Special functions for the families' kernels, which NumPy's and SciPy's would keep out of SIMD."""

import math
from typing import Any

import numpy as np

from shrinkpath.families.base import MAX_EXPONENT
from shrinkpath.jit import compiled_as, in_order

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # their sum is log 2, and the first is short
# Series that are exact in float64 within their ranges. Their odd and even terms are summed apart, which
# halves the chain of steps that wait for one another.
_EXP_SERIES = tuple((1 / math.factorial(power), 1 / math.factorial(power - 1)) for power in range(13, 0, -2))
_ATANH_SERIES = tuple((2 / power, 2 / (power - 2)) for power in range(35, 0, -4))
# (1 + x)·Mills's ratio, as the polynomial in (x − 5)/(x + 5) that meets it at 24 Chebyshev nodes.
_MILLS_SERIES = (
    (-9.99802240829343e-10, -7.077031841982676e-10),
    (1.1281645525139734e-08, 9.094218432472913e-09),
    (-7.821049220473805e-08, -6.589393318333421e-08),
    (4.92889412763629e-07, 3.2054886338682205e-07),
    (-3.2780889332747656e-06, -1.7633721137504215e-07),
    (2.2710081536644496e-05, -2.4805835828998953e-05),
    (-0.00013437445842160464, 0.00045704392266072),
    (1.9530682704042314e-05, -0.0042012903289861386),
    (0.016348231274349995, -0.03802659218586716),
    (0.06150504584074597, -0.06617760077909461),
    (0.02507217930161715, 0.07778159886873764),
    (-0.2294875382521129, 1.1568486282918946),
)
_INTO_BITS = 2.0**52 + 1023  # adding this leaves a whole number's exponent in the last bits of the sum


@in_order
def _series(terms: tuple[tuple[float, float], ...], x: float) -> float:
    odd = even = 0.0
    for odd_term, even_term in terms:
        odd, even = odd * (x * x) + odd_term, even * (x * x) + even_term
    return odd * x + even


@in_order
def _simd_exp(x: float) -> float:
    power = np.rint(max(x, -MAX_EXPONENT) * (1 / math.log(2)))
    total = _series(_EXP_SERIES, (x - power * _LN2_HIGH) - power * _LN2_LOW)
    scale = np.int64(np.float64(power + _INTO_BITS).view(np.int64) << 52).view(np.float64)
    return 0.0 if x < -MAX_EXPONENT else total * scale


@in_order
def _simd_log1p(x: float) -> float:
    ratio = x / (2 + x)
    return _series(_ATANH_SERIES, ratio * ratio) * ratio


@compiled_as(_simd_exp)
def exp(x: Any) -> Any:
    """Up to `MAX_EXPONENT`."""
    return np.exp(x)


@compiled_as(_simd_log1p)
def log1p(x: Any) -> Any:
    """From 0 to 1."""
    return np.log1p(x)


@in_order
def mills_ratio(x: Any) -> Any:
    """Φ(−x)/φ(x) for the standard normal, from x = 0 on."""
    return _series(_MILLS_SERIES, (x - 5) / (x + 5)) / (1 + x)
