"""Gaussian-process regression, by the same code on SciPy and on tilework, timed.

    python examples/gaussian_process.py [POINTS]

It fits a squared-exponential kernel's length and amplitude, and the noise, by maximum likelihood.
"""

import sys
import time
from types import ModuleType

import numpy as np
import scipy.linalg
import scipy.optimize
from numpy.typing import NDArray

import tilework

Array = NDArray[np.float64]
NOISE = 0.1


def likelihood(linalg: ModuleType, logs: Array, squares: Array, y: Array) -> tuple[float, Array]:
    """ln p(y), and its gradient in the logarithms of the length, the amplitude and the noise."""
    length, amplitude, noise = np.exp(logs)
    n, signal = len(y), amplitude**2 * np.exp(np.maximum(squares / (-2 * length**2), -40))
    covariance = signal + np.diag(np.full(n, noise**2))
    factor = linalg.cho_factor(covariance)
    alpha = linalg.cho_solve(factor, y)
    value = -y @ alpha / 2 - np.log(factor[0].diagonal()).sum() - n / 2 * np.log(2 * np.pi)

    # ∂ ln p / ∂θ = ½·tr((α·αᵀ − K⁻¹)·∂K/∂θ)
    weights = np.outer(alpha, alpha) - linalg.inv(covariance, assume_a="pos", overwrite_a=True)
    by_noise = noise**2 * weights.trace()
    weights *= signal
    by_length = np.einsum("ij,ij", weights, squares) / (2 * length**2)
    return value, np.array([by_length, weights.sum(), by_noise])


def fit(linalg: ModuleType, x: Array, y: Array) -> Array:
    squares = np.subtract.outer(x, x) ** 2

    def loss(logs: Array) -> tuple[float, Array]:
        value, gradient = likelihood(linalg, logs, squares, y)
        return -value / len(y), -gradient / len(y)

    start = time.perf_counter()
    best = scipy.optimize.minimize(loss, np.log([1, 1, 0.3]), jac=True, bounds=[(-4, 2)] * 3)
    seconds, found = time.perf_counter() - start, np.exp(best.x)
    print(
        f"{linalg.__name__:12} {seconds:6.2f} s for {best.nfev} evaluations: "
        f"ln p = {-best.fun * len(y):.2f}; length, amplitude and noise {found.round(3)}"
    )
    return np.asarray(found)


def main() -> None:
    n = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, n)
    y = np.sin(2 * x) + x / 5 + NOISE * rng.standard_normal(n)
    theirs, ours = fit(scipy.linalg, x, y), fit(tilework, x, y)
    assert np.allclose(ours, theirs, rtol=1e-3) and abs(ours[2] / NOISE - 1) < 0.3


if __name__ == "__main__":
    main()
