"""Simulated studies, run through the real engine, with the truth about each one's final model."""

from dataclasses import dataclass, fields, replace
from functools import cache

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, ndtri

from diabetes.cohort.cohort import Cohort
from diabetes.cohort.dataset import load_dataset
from diabetes.config import Composer, validate_settings
from diabetes.designs.base import Design
from diabetes.evaluation.fold_training import OuterFoldJob
from diabetes.evaluation.plan import make_plan
from diabetes.inference.cells import Array
from diabetes.inference.decision import ModelOutput
from diabetes.inference.model import RiskModel
from diabetes.settings.commands import Train
from diabetes.settings.method import Threshold
from diabetes.stats.calibration import estimate_calibration
from diabetes.stats.metrics import METRICS, MetricInputs
from diabetes.stats.predictions import Predictions
from diabetes.stats.sampling import CaseControlSampling, infer_sampling_design
from diabetes.tuning.postprocessing import choose_threshold

THRESHOLDS = ("prevalence", "model", "youden", "f1", "sensitivity")
THRESHOLD_METRICS = [name for name, metric in METRICS.items() if metric.at_threshold]
TEST_CLASS_COUNTS = (30_000, 4_000)  # the non-cases and cases on which true values are computed
# Standard deviations between sites: of the baseline log-odds, and of the log of the effects' size.
SITE_DEVIATIONS = np.array([0.5, 0.2])
SMALL_BUDGET = ("tuning.trials=3", "cv.inner_folds=3")
# Explicit search spaces keep the results independent of the defaults in conf/.
MODELS = {
    "logreg": ("model=logreg", "model.space.C={low:0.01,high:100.0,log:true}", "model.start=[]"),
    "lightgbm": (
        "model=lightgbm",
        "model.start=[]",
        "model.params.colsample_bytree=1.0",
        "++model.params.max_bin=63",
        "model.space.n_estimators={low:20,high:60}",
        "model.space.learning_rate={low:0.01,high:0.3,log:true}",
        "model.space.max_depth={low:1,high:5}",
        "model.space.min_child_samples={low:5,high:50}",
    ),
    "auto": ("model=auto",),
}


@dataclass(frozen=True)
class Setting:
    patients: int
    prevalence: float | None  # None for a real table
    truth: str  # linear, non-linear, noise or nhanes
    model: str
    sampler: str = "none"
    cv: str = "nested"
    visits: int = 1  # rows per patient: noisy measurements with one outcome
    case_control: bool = False  # half the rows are cases, and data.prevalence is set
    site_count: int = 0  # for cv=site
    budget: tuple[str, ...] = SMALL_BUDGET

    def __str__(self) -> str:
        required = f"{self.patients} {self.prevalence} {self.truth} {self.model}"
        changed = [f.name for f in fields(self)[4:] if getattr(self, f.name) != f.default]
        return " ".join([required, *(f"{name}={getattr(self, name)}" for name in changed)])


@dataclass(frozen=True)
class Study:
    """A run's inputs to its statistics under one threshold rule, and the true values."""

    design: Design
    cohort: Cohort
    held_out: Predictions
    in_mean: Array
    final_inner: Predictions
    truth: dict[str, float]  # the final model's metrics, on new patients


def compute_log_odds(X: Array, truth: str) -> Array:
    """Return the true log-odds, without their intercept."""
    if truth == "non-linear":
        return 0.8 * X[:, 0] + 1.1 * np.abs(X[:, 1]) + 0.7 * X[:, 2] * X[:, 3]
    if truth == "noise":
        return np.zeros(len(X))
    return X[:, :4] @ [0.9, 0.6, -0.5, 0.3]


@cache
def compute_intercept(truth: str, prevalence: float) -> float:
    log_odds = compute_log_odds(np.random.default_rng(0).normal(size=(100_000, 6)), truth)
    return brentq(lambda intercept: expit(log_odds + intercept).mean() - prevalence, -20, 20)


@cache
def load_population(truth: str, prevalence: float | None) -> Cohort:
    """Return the patients whom studies are drawn from. Their table is checked only once."""
    if prevalence is None:
        return load_dataset(
            validate_settings(Train, Composer("train").compose_config([f"data={truth}"])).data
        ).cohort
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500_000, 6)).astype(np.float32)
    risk = expit(compute_log_odds(X, truth) + compute_intercept(truth, prevalence))
    y = (rng.random(len(X)) < risk).astype(int)
    data = validate_settings(
        Train, Composer("train").compose_config(["data=file", "data.target=y"])
    ).data
    schema = load_dataset(data, pd.DataFrame(X[:2000]).assign(y=y[:2000])).cohort.schema
    return Cohort(X, y, np.arange(len(y)), np.arange(len(y)), schema)


@cache
def compose_method(setting: Setting) -> Train:
    overrides = (*MODELS[setting.model], f"sampler={setting.sampler}", f"cv={setting.cv}")
    return validate_settings(Train, Composer("train").compose_config([*overrides, *setting.budget]))


@dataclass(frozen=True)
class WeightedSample:
    """New patients, with the weights under which they represent their population or site."""

    X: Array
    y: Array
    weights: Array

    def make_predictions(self, scores: ModelOutput) -> Predictions:
        rows = np.arange(len(self.y))
        columns = (rows, rows, 0 * rows, 0 * rows, self.y, *scores, self.weights)
        return Predictions(*columns, sampling=infer_sampling_design(self.y, self.weights))


def draw_patients(setting: Setting, seed: int) -> tuple[Cohort, list[WeightedSample]]:
    """Return a study's cohort, and a sample of the population's other patients."""
    population = load_population(setting.truth, setting.prevalence)
    rng = np.random.default_rng(seed)
    class_indices = [np.flatnonzero(population.y == label) for label in (0, 1)]
    pools = class_indices if setting.case_control else [np.arange(len(population))]
    pool_size = setting.patients // len(pools)
    drawn = rng.permutation(np.hstack([rng.choice(p, pool_size, replace=False) for p in pools]))
    test_indices = []
    weights = []
    for indices, count in zip(class_indices, TEST_CLASS_COUNTS, strict=True):
        remaining = indices[~np.isin(indices, drawn)]
        test_indices.append(rng.choice(remaining, min(count, len(remaining)), replace=False))
        weights.append(np.full(len(test_indices[-1]), len(indices) / len(test_indices[-1])))

    def record_visits(indices: Array, visits: int) -> Cohort:
        cohort = population.take(indices.repeat(visits))
        X = cohort.X + (rng.normal(0, 0.3, cohort.X.shape) if setting.visits > 1 else 0.0)
        rows = np.arange(len(cohort))
        return replace(cohort, X=X.astype(float), patients=rows // visits, rows=rows)

    cohort = record_visits(drawn, setting.visits)
    if setting.case_control:
        cohort = replace(cohort, sampling=CaseControlSampling(float(population.y.mean())))
    test = record_visits(np.concatenate(test_indices), 1)
    return cohort, [WeightedSample(test.X, test.y, np.hstack(weights))]


def draw_sites(setting: Setting, seed: int) -> tuple[Cohort, list[WeightedSample]]:
    """Return a cohort of unequal sites, and 25 new sites at quantiles of their distribution.

    A new site has each patient as a non-case and as a case, weighted by the true risk.
    """
    rng = np.random.default_rng(seed)

    def compute_risk(X: Array, site_effects: Array) -> Array:
        baseline, log_scale = (site_effects * SITE_DEVIATIONS).T
        intercept = compute_intercept(setting.truth, setting.prevalence) + baseline
        return expit(np.exp(log_scale) * compute_log_odds(X, setting.truth) + intercept)

    proportions = rng.dirichlet(np.full(setting.site_count, 5))
    sites = rng.choice(setting.site_count, setting.patients, p=proportions)
    X = rng.normal(size=(setting.patients, 6))
    risk = compute_risk(X, rng.normal(size=(setting.site_count, 2))[sites])
    rows = np.arange(setting.patients)
    cohort = Cohort(
        X,
        (rng.random(len(X)) < risk).astype(int),
        rows,
        rows,
        load_population(setting.truth, setting.prevalence).schema,
        sites=sites,
        site_names=tuple(map(str, range(setting.site_count))),
    )
    quantiles = ndtri((np.arange(25) + 0.5) / 25)
    samples = []
    for site_effects in np.c_[quantiles, quantiles[(7 * np.arange(25) + 3) % 25]]:
        X = rng.normal(size=(1000, 6))
        risk = compute_risk(X, site_effects)
        samples.append(WeightedSample(np.r_[X, X], np.repeat([0, 1], 1000), np.r_[1 - risk, risk]))
    return cohort, samples


def compute_true_risk_metrics(sites: list[Predictions]) -> dict[str, float]:
    """Return the mean over `sites` of each threshold-independent metric."""
    names = [name for name in METRICS if name not in THRESHOLD_METRICS]
    table = pd.DataFrame(
        MetricInputs(site.outcome, site.risk, site.decision, site.weights[:, None]).compute_metrics(
            names
        )
        | {name: estimate.value for name, estimate in estimate_calibration(site).items()}
        for site in sites
    )
    geometric_mean = np.exp(np.log(table["observed_expected"]).mean())
    return table.mean().to_dict() | {"observed_expected": geometric_mean}


class _FoldModelJob(OuterFoldJob):
    """An outer fold job that returns its model and inner predictions, without importances."""

    def _build_result(self, training, model, inner):
        return model, inner


def simulate(setting: Setting, seed: int) -> dict[str, Study]:
    """Run one study under each threshold rule. The rules share their fits."""
    cohort, samples = (draw_sites if setting.site_count else draw_patients)(setting, seed)
    plan = make_plan(cohort, compose_method(setting).model_copy(update={"seed": seed}))

    def apply_thresholds(model: RiskModel, inner: Predictions) -> dict[str, RiskModel]:
        rules = (Threshold(name=name, method=name) for name in THRESHOLDS)
        inputs = inner.outcome, inner.raw_score, model.calibrator.margin, model.threshold.value
        return {
            rule.name: replace(
                model, threshold=choose_threshold(rule, *inputs, cohort.log_odds_offset)
            )
            for rule in rules
        }

    folds = {name: [] for name in THRESHOLDS}
    for split in plan.splits:
        model, inner = _FoldModelJob(cohort, plan.method, split).run_in_process()
        train = cohort.take(split.train)
        test = cohort.take(split.test)
        raw = model.score(test.X).raw
        for name, variant in apply_thresholds(model, inner).items():
            folds[name].append(
                test.make_predictions(
                    variant.calibrate_and_classify(raw), split.repeat, split.fold, train
                )
            )
    in_mean = np.concatenate([np.full(len(split.test), split.in_mean) for split in plan.splits])
    final = plan.final_job.run_in_process()
    sites = [sample.make_predictions(final.model.score(sample.X)) for sample in samples]
    true_risk_metrics = compute_true_risk_metrics(sites)
    population = Predictions.concatenate(sites)
    studies = {}
    for name, variant in apply_thresholds(final.model, final.inner).items():
        decision = variant.calibrate_and_classify(population.raw_score).decision
        metric_inputs = MetricInputs(
            population.outcome, population.risk, decision, population.weights[:, None]
        )
        studies[name] = Study(
            plan.design,
            cohort,
            Predictions.concatenate(folds[name]),
            in_mean,
            replace(
                final.inner, decision=variant.calibrate_and_classify(final.inner.raw_score).decision
            ),
            true_risk_metrics | metric_inputs.compute_metrics(THRESHOLD_METRICS),
        )
    return studies
