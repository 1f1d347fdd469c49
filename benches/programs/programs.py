"""Programs that know nothing of tilework. Each makes its data, and gives the work to be timed."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg
import scipy.stats
import statsmodels.api as sm
from numpy.typing import NDArray
from sklearn import covariance, decomposition, discriminant_analysis, linear_model, mixture
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.kernel_ridge import KernelRidge

Array = NDArray[np.float64]
Work = Callable[[], Any]


def regression(rows: int, cols: int) -> tuple[Array, Array]:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, cols))
    return x, x @ rng.standard_normal(cols) + rng.standard_normal(rows)


def kernel_ridge() -> Work:
    x, y = regression(3000, 10)
    return lambda: KernelRidge(kernel="rbf").fit(x, y).dual_coef_


def gaussian_process() -> Work:
    x, y = regression(2500, 3)
    model = GaussianProcessRegressor(kernels.RBF(), alpha=0.1, optimizer=None)
    return lambda: model.fit(x, y).predict(x[:500], return_std=True)[1]


def linear_regression() -> Work:
    x, y = regression(6000, 1000)
    return lambda: linear_model.LinearRegression().fit(x, y).coef_


def principal_components() -> Work:
    x, _ = regression(3000, 1000)
    return lambda: decomposition.PCA(svd_solver="full").fit(x).explained_variance_


def discriminant() -> Work:
    x, y = regression(4000, 600)
    return lambda: discriminant_analysis.LinearDiscriminantAnalysis().fit(x, y > 0).coef_


def shrunk_covariance() -> Work:
    x, _ = regression(1000, 1200)
    return lambda: covariance.LedoitWolf().fit(x).precision_


def gaussian_mixture() -> Work:
    x, _ = regression(3000, 100)
    model = mixture.GaussianMixture(4, init_params="random", random_state=0, max_iter=10, tol=0)
    return lambda: model.fit(x).means_


def ordinary_least_squares() -> Work:
    x, y = regression(5000, 500)
    return lambda: sm.OLS(y, x).fit().bse


def logistic_model() -> Work:
    x, y = regression(5000, 200)
    outcomes = y + 30 * np.random.default_rng(1).standard_normal(len(y)) > 0
    return lambda: sm.GLM(outcomes, x, sm.families.Binomial()).fit().params


def normal_density() -> Work:
    x, _ = regression(2000, 1500)
    spread = np.cov(x.T)
    return lambda: scipy.stats.multivariate_normal(cov=spread).logpdf(x[:100])


def kalman_filter(order: int, steps: int) -> Work:
    rng = np.random.default_rng(0)
    move = 0.9 * rng.standard_normal((order, order)) / np.sqrt(order)
    sense, seen = rng.standard_normal((order, order)), rng.standard_normal((steps, order))
    noise = np.eye(order)

    def run() -> Array:
        state, spread, likelihood = np.zeros(order), noise, 0.0
        for measured in seen:
            state, spread = move @ state, move @ spread @ move.T + noise
            surprise, doubt = measured - sense @ state, sense @ spread @ sense.T + noise
            factor = scipy.linalg.cho_factor(doubt)
            gain = scipy.linalg.cho_solve(factor, sense @ spread).T
            state, spread = state + gain @ surprise, spread - gain @ doubt @ gain.T
            likelihood -= np.linalg.slogdet(doubt)[1] + surprise @ np.linalg.solve(doubt, surprise)
        return np.append(state, likelihood)

    return run


PROGRAMS: dict[str, Callable[[], Work]] = {
    "KernelRidge, 3000": kernel_ridge,
    "GaussianProcessRegressor, 2500": gaussian_process,
    "LinearRegression, 6000 × 1000": linear_regression,
    "PCA, 3000 × 1000": principal_components,
    "LinearDiscriminantAnalysis, 4000 × 600": discriminant,
    "LedoitWolf, 1000 × 1200": shrunk_covariance,
    "GaussianMixture, 3000 × 100": gaussian_mixture,
    "OLS, 5000 × 500": ordinary_least_squares,
    "GLM, 5000 × 200": logistic_model,
    "multivariate_normal, 1500": normal_density,
    "Kalman filter, order 5": lambda: kalman_filter(5, 2000),
    "Kalman filter, order 250": lambda: kalman_filter(250, 20),
}
