"""The learner that tunes several classifiers and takes a weighted mean of their log-odds."""

from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from diabetes.cohort.cohort import Cohort
from diabetes.errors import ConfigError
from diabetes.execution.workers import CompletedAwaitable, Workers, run_sync
from diabetes.inference.blend import BlendMember, BlendPredictor, blend_probabilities
from diabetes.inference.cells import Array
from diabetes.inference.decision import to_log_odds
from diabetes.learners.base import FitResult
from diabetes.learners.estimator import MISSING_INDICATOR_SENTENCE, Prepared, TunedEstimator
from diabetes.preprocessing.factory import describe_step, select_params
from diabetes.settings.method import Member as MemberSettings
from diabetes.settings.method import Method, Params
from diabetes.stats.logistic import LogisticLikelihood
from diabetes.tuning.results import Search, SearchResult
from diabetes.tuning.search import EstimatorSearch

# The penalty on the weights' deviation from their priors, in units of log-likelihood. Values from
# 10 to 50 performed equally on real tables; unpenalised and fixed weights both performed worse.
PRIOR_STRENGTH = 30.0


@dataclass(frozen=True)
class Blend:
    """A `Learner` that combines the models in `method.model.members`."""

    method: Method

    @property
    def members(self) -> list[TunedEstimator]:
        """One learner per member. Trials are divided in proportion to their starting points."""
        method = self.method
        models = self.method.model.members
        start_counts = {name: max(len(model.start), 1) for name, model in models.items()}
        learners = []
        for name, model in models.items():
            trial_count = max(
                round(method.tuning.trials * start_counts[name] / sum(start_counts.values())), 1
            )
            overrides = {
                "model": self._resolve_member_settings(name, model),
                "tuning": method.tuning.model_copy(update={"trials": trial_count}),
                # The weights recalibrate each member, and need its inner folds in any case.
                "calibration": method.calibration.model_copy(update={"method": "sigmoid"}),
            }
            learners.append(TunedEstimator(method.model_copy(update=overrides)))
        return learners

    def _resolve_member_settings(self, name: str, model: MemberSettings) -> MemberSettings:
        default_params = (
            model.start[0] if model.start and self.method.tuning.method == "none" else {}
        )
        params = model.params | default_params | model.pinned
        add_indicators = self.method.model.flag_gaps
        return model.model_copy(
            update={"name": name, "params": params, "flag_gaps": add_indicators}
        )

    @property
    def gives_margin(self) -> bool:
        return False

    @property
    def searches(self) -> Sequence[Search]:
        return [search for member in self.members for search in member.searches]

    def check(self, cohort: Cohort, class_counts: Array) -> None:
        model = self.method.model
        if not model.members:
            raise ConfigError(f"model={model.name} has no members. Add one under model.members.")
        for member in self.members:
            member.check(cohort, class_counts)
            if member.gives_margin:
                raise ConfigError(
                    f"model.members.{member.method.model.name} gives no probabilities, so it "
                    "cannot be blended. Remove it."
                )

    def fit(self, train: Cohort, results: Sequence[SearchResult]) -> FitResult:
        return run_sync(
            self.fit_async(train, [CompletedAwaitable(result) for result in results], Workers())
        )

    async def fit_async(
        self, train: Cohort, searches: Sequence[Awaitable[SearchResult]], workers: Workers
    ) -> FitResult:
        """Fit each member as a separate task as soon as its search finishes, then the weights."""
        prepared: dict[str, Awaitable[Prepared]] = {}

        async def fit_member(member: TunedEstimator, search: Awaitable[SearchResult]) -> FitResult:
            result = await search
            key = repr(select_params(result.best, "preprocess", "sampler"))
            if key not in prepared:
                prepared[key] = workers.start(workers.call(member.prepare_rows, train, result.best))
            return await workers.call(member.fit, train, [result], await prepared[key])

        pairs = zip(self.members, searches, strict=True)
        fits = await workers.gather(fit_member(*pair) for pair in pairs)
        results = [await search for search in searches]
        inner = results[0].inner
        raw_scores = [result.inner.raw for result in results]
        priors = np.array([model.prior for model in self.method.model.members.values()])
        y = train.y[inner.index]
        weights = (await workers.call(fit_weights, y, raw_scores, priors / priors.sum())).tolist()
        members = []
        best = Params()
        for result, fit, weight in zip(results, fits, weights, strict=True):
            members.append(BlendMember(result.name, weight, fit.predictor))
            for key, value in ({"weight": weight} | fit.best).items():
                best[f"model.{result.name}.{key.removeprefix('model.')}"] = value
        return FitResult(
            BlendPredictor(members),
            replace(inner, raw=blend_probabilities(raw_scores, weights)),
            blend_probabilities([fit.train_raw for fit in fits], weights),
            best,
            fits[0].class_counts,
            frozenset.intersection(*(fit.ignored_columns for fit in fits)),
        )

    def describe(self) -> str:
        indicator_sentence = MISSING_INDICATOR_SENTENCE if self.method.model.flag_gaps else ""
        member_count = len(self.members)
        sentences = [
            f"{indicator_sentence}The classifier was a weighted mean of the log-odds of "
            f"{member_count} models.",
            "The weights were fitted to the models' inner held-out predictions by logistic "
            "regression, constrained to be non-negative and shrunk towards set proportions.",
        ]
        for method in (member.method for member in self.members):
            model_sentence = (
                f"The model '{method.model.name}' was {describe_step(method, 'model')}."
            )
            sentences += [model_sentence, EstimatorSearch(method).describe()]
        return " ".join(sentences)


def fit_weights(y: Array, probabilities: Sequence[Array], priors: Array) -> Array:
    """Fit the blend weights by logistic regression on the members' out-of-fold log-odds.

    The intercept and the overall slope are unpenalised, so a sampler's shift of the risks has no
    effect. Only the proportions are shrunk towards `priors`, because a small sample cannot
    distinguish correlated members.

    Args:
        y: The binary outcomes.
        probabilities: Each member's out-of-fold probabilities for `y`.
        priors: The prior weights, which sum to 1.

    Returns:
        Non-negative weights that sum to 1.
    """
    member_log_odds = np.column_stack(
        [to_log_odds(member_probabilities) for member_probabilities in probabilities]
    )
    design = np.column_stack([member_log_odds - member_log_odds.mean(axis=0), np.ones(len(y))])

    likelihood = LogisticLikelihood(design, y, np.ones(len(y)))

    def compute_objective(coefficients: Array) -> tuple[float, Array]:
        loss, log_odds = likelihood.compute_loss(coefficients)
        deviations = coefficients[:-1] - priors * coefficients[:-1].sum()
        penalty = PRIOR_STRENGTH * deviations @ deviations / 2
        penalty_gradient = PRIOR_STRENGTH * np.r_[deviations - priors @ deviations, 0]
        return loss + penalty, likelihood.compute_gradient(expit(log_odds)) + penalty_gradient

    # Newton's method cannot keep the weights non-negative.
    bounds = [*[(0, None)] * len(priors), (None, None)]
    start = np.r_[priors, logit(y.mean())]
    weights = minimize(compute_objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x[:-1]
    return np.asarray(weights / weights.sum() if weights.any() else priors)
