"""Logistic regression by Newton's method, and the restricted cubic spline basis.

This is the project's only logistic fitter. scikit-learn's has one penalty for all coefficients and
no information matrix, and statsmodels' GLM takes 20 times as long on 100,000 rows. The tests
compare it with both.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.special import expit, logit

from diabetes.inference.cells import Array

CHUNK_ROW_COUNT = 4_096  # bounds the memory of the weighted copy of the design matrix
MAX_STEP_HALVINGS = 60
LOSS_TOLERANCE = 1e-12  # the relative increase in loss that counts as rounding error
MIN_INFORMATION_EIGENVALUE = 1e-6  # below this, the coefficients count as unidentified


class LogisticSolution(NamedTuple):
    """The result of Newton's method. `fitted` and `information` precede the last step."""

    coefficients: Array
    fitted: Array  # each row's probability
    information: Array  # the Hessian of the loss, including the priors' precisions
    has_converged: bool

    @property
    def inverse_information(self) -> Array:
        """The coefficients' covariance, by Laplace's approximation."""
        return _solve_positive_definite(self.information, np.eye(len(self.coefficients)))

    def compute_variances(self) -> Array:
        """Return each coefficient's posterior variance."""
        return np.diag(self.inverse_information)


@dataclass(frozen=True)
class LogisticLikelihood:
    """The likelihood of `y`, in [0, 1], under the log-odds `design @ coefficients + offset`."""

    design: Array
    y: Array
    weights: Array
    offset: Array | float = 0.0

    def compute_loss(self, coefficients: Array) -> tuple[float, Array]:
        """Return the negative log-likelihood at `coefficients`, and each row's log-odds."""
        log_odds = self.design @ coefficients + self.offset
        # Equal to np.logaddexp(0, log_odds), which is not vectorized.
        softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
        return float(self.weights @ (softplus - self.y * log_odds)), log_odds

    def compute_gradient(self, fitted: Array) -> Array:
        """Return the gradient of the negative log-likelihood at the probabilities `fitted`."""
        return np.asarray((self.weights * (fitted - self.y)) @ self.design)

    def maximize_posterior(
        self,
        variances: Array,
        start: Array,
        steps: int = 30,
        tolerance: float = 0.1,
        min_eigenvalue: float = 0.0,
    ) -> LogisticSolution:
        """Find the posterior mode under independent normal priors with mean 0.

        Args:
            variances: Each coefficient's prior variance; infinite for no penalty.
            start: The initial coefficients.
            steps: The maximum number of Newton steps. A step is halved until the loss falls.
            tolerance: Stop after a step whose squared Newton decrement is below this, which is
                twice its predicted gain in log-likelihood.
            min_eigenvalue: If positive, the smallest eigenvalue that the Hessian may have.

        Raises:
            LinAlgError: If the Hessian is singular, or has an eigenvalue below `min_eigenvalue`.
        """
        precisions = 1 / variances

        def compute_penalized_loss(coefficients: Array) -> tuple[float, Array]:
            loss, log_odds = self.compute_loss(coefficients)
            return loss + precisions @ coefficients**2 / 2, log_odds

        coefficients = start
        loss, log_odds = compute_penalized_loss(coefficients)
        for _ in range(steps):
            fitted = expit(log_odds)
            gradient = self.compute_gradient(fitted) + precisions * coefficients
            information = self._compute_information(fitted) + np.diag(precisions)
            if min_eigenvalue and np.linalg.eigvalsh(information)[0] < min_eigenvalue:
                raise np.linalg.LinAlgError(f"The Hessian has an eigenvalue < {min_eigenvalue}.")
            step = _solve_positive_definite(information, gradient)
            for halving_count in range(MAX_STEP_HALVINGS):
                candidate = coefficients - step * 0.5**halving_count
                candidate_loss, candidate_log_odds = compute_penalized_loss(candidate)
                if candidate_loss <= loss * (1 + LOSS_TOLERANCE):
                    coefficients = candidate
                    loss = candidate_loss
                    log_odds = candidate_log_odds
                    break
            if gradient @ step < tolerance:
                return LogisticSolution(coefficients, fitted, information, has_converged=True)
        return LogisticSolution(coefficients, fitted, information, has_converged=False)

    def _compute_information(self, fitted: Array) -> Array:
        scales = np.sqrt(self.weights * fitted * (1 - fitted))[:, None]
        information = np.zeros((self.design.shape[1],) * 2)
        for start in range(0, len(fitted), CHUNK_ROW_COUNT):
            rows = slice(start, start + CHUNK_ROW_COUNT)
            scaled = self.design[rows] * scales[rows]
            information += scaled.T @ scaled
        return information


def _solve_positive_definite(matrix: Array, right_side: Array) -> Array:
    """Solve by Cholesky factorization. For small systems, `cho_solve` is mostly overhead."""
    _, solution, status = dposv(matrix, right_side)
    if status:
        raise np.linalg.LinAlgError("The Hessian is not positive definite.")
    return np.asarray(solution)


def fit_logistic(
    y: Array, design: Array, offset: Array | float = 0.0, weights: Array | float = 1.0
) -> LogisticSolution | None:
    """Return the maximum likelihood fit of `y` on `design`, or None if it is not identified."""
    likelihood = LogisticLikelihood(design, y, weights * np.ones(len(y)), offset)
    start = np.zeros(design.shape[1])
    try:
        solution = likelihood.maximize_posterior(
            np.full_like(start, np.inf),
            start,
            steps=50,
            tolerance=1e-13,
            min_eigenvalue=MIN_INFORMATION_EIGENVALUE,
        )
    except np.linalg.LinAlgError:
        return None
    return solution if solution.has_converged else None


def compute_log_odds(risk: Array) -> Array:
    """Return the logit of `risk`, which is clipped so that 0 and 1 give finite values."""
    return np.asarray(logit(risk.clip(1e-12, 1 - 1e-12)))


def build_spline_basis(x: Array, knots: Array) -> Array:
    """Return a restricted cubic spline's columns: a constant, `x`, and `len(knots) - 2` more."""
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
    return np.column_stack([np.ones(len(x)), x, slopes[:, :-1] - slopes[:, -1:]])
