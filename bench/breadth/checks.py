"""How far braze's result is from a peer's, as a share of what is allowed: above 1, the two disagree."""

import math

import numpy as np

from libraries import Array

# Of the greatest magnitude in a result.
TOLERANCES = {"float64": 1e-9, "float32": 2e-4, "float16": 1e-2, "bfloat16": 6e-2}
FEW_ELEMENTS = 8


def close(ours: Array, theirs: Array, dtype: str) -> float:
    """Integers must be equal. So must infinities and NaNs."""
    if theirs.dtype.kind in "biu" or not theirs.size:
        return 0 if np.array_equal(ours, theirs) else math.inf
    finite = np.isfinite(theirs)
    if not finite.all():
        if not np.array_equal(ours[~finite], theirs[~finite], equal_nan=True):
            return math.inf
        ours, theirs = np.where(finite, ours, 0), np.where(finite, theirs, 0)
    # A lone sum may be near 0 by chance, though its terms and its rounding are not.
    scale = max(float(np.abs(theirs).max()), 1 if theirs.size < FEW_ELEMENTS else 1e-30)
    single = ours.dtype in (np.float32, np.complex64)
    tolerance = max(TOLERANCES.get(dtype, 0), TOLERANCES["float32" if single else "float64"])
    return float(np.abs(ours - theirs).max()) / scale / tolerance


def on_the_whole(ours: Array, theirs: Array, dtype: str) -> float:
    """For rows where rounding can flip a choice, such as a ReLU or the nearest centre, and so change a few elements."""
    ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
    return float(np.linalg.norm(ours - theirs) / (np.linalg.norm(theirs) + 1e-30)) / max(0.02, TOLERANCES.get(dtype, 0))


def distribution(ours: Array, theirs: Array, dtype: str) -> float:
    """The Kolmogorov-Smirnov test, at a level that two samples of one distribution fail once in 30 million."""
    ours, theirs = np.sort(ours.astype(np.float32), axis=None), np.sort(theirs.astype(np.float32), axis=None)
    points = theirs[:: 1 + theirs.size // 1000]
    gap = np.abs(np.searchsorted(ours, points) - np.searchsorted(theirs, points)).max() / theirs.size
    return float(gap) / (3 * math.sqrt(2 / theirs.size))


CHECKS = {check.__name__: check for check in (close, on_the_whole, distribution)}


def difference(check: str, ours: list[Array], theirs: list[Array], dtype: str) -> float:
    if [result.shape for result in ours] != [result.shape for result in theirs]:
        return math.inf
    differences = [CHECKS[check](a, b, dtype) for a, b in zip(ours, theirs, strict=True)]
    return math.inf if any(map(math.isnan, differences)) else max(differences)
