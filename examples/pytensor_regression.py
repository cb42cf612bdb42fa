"""A hierarchical regression in PyTensor, whose MLX back end computes its density and gradient on braze in float64.

pip install '.[nn]' pytensor    # PyTensor needs Python 3.12
python examples/pytensor_regression.py
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
import scipy.optimize

import braze

GROUPS = 12
PRIOR_SCALES = np.array([5.0, 1.0, 5.0, 1.0])


def simulate(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points on lines of slope 0.75, each group with its own intercept."""
    group, x = rng.integers(GROUPS, size=2000), rng.normal(size=2000)
    return group, x, rng.normal(1.5, 0.8, GROUPS)[group] + 0.75 * x + rng.normal(0, 0.3, 2000)


def normal_log_density(value: pt.TensorLike, mean: pt.TensorLike, log_scale: pt.TensorLike) -> pt.TensorVariable:
    return pt.sum(-0.5 * ((value - mean) * pt.exp(-log_scale)) ** 2 - log_scale - 0.5 * np.log(2 * np.pi))


def compile_model(group: np.ndarray, x: np.ndarray, y: np.ndarray, mode: str) -> Callable[[np.ndarray], Any]:
    """A function from the parameters to the log-density and its gradient."""
    theta = pt.vector("theta", shape=(4 + GROUPS,), dtype="float64")
    mean, log_spread, slope, log_noise, intercepts = theta[0], theta[1], theta[2], theta[3], theta[4:]
    density = (
        normal_log_density(theta[:4], 0, np.log(PRIOR_SCALES))
        + normal_log_density(intercepts, mean, log_spread)
        + normal_log_density(y, intercepts[group] + slope * x, log_noise)
    )
    return pytensor.function([theta], [density, pt.grad(density, theta)], mode=mode)


def main() -> None:
    braze.install()
    model = compile_model(*simulate(np.random.default_rng(0)), mode="MLX")
    best = scipy.optimize.minimize(
        lambda theta: [-np.asarray(part) for part in model(theta)], np.zeros(4 + GROUPS), jac=True
    )
    mean, log_spread, slope, log_noise = best.x[:4]
    print(f"log-density {-best.fun:.6f} at its peak, after {best.nfev} evaluations")
    print(f"intercepts {mean:.2f} ± {np.exp(log_spread):.2f}, slope {slope:.2f}, noise {np.exp(log_noise):.2f}")


if __name__ == "__main__":
    main()
