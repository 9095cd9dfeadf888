"""Generated tables with a known truth: independent patients, and related rows with a noise outcome.

Each generator draws its own sizes from `rng`, so a new seed gives a new size too. The outcome is
the column `y`. The index holds each row's true patient, or -1 for a synthetic row.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from imblearn.over_sampling import ADASYN, SMOTE, BorderlineSMOTE
from numpy.random import Generator
from scipy.special import expit

from diabetes.inference.cells import Array

type TableGenerator = Callable[[Generator], pd.DataFrame]


def draw_size(rng: Generator, low: int, high: int) -> int:
    """Draw an integer log-uniformly from `low` to `high`."""
    return round(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_outcome(rng: Generator, log_odds: Array) -> Array:
    return (rng.random(len(log_odds)) < expit(log_odds)).astype(int)


def draw_correlated(rng: Generator, row_count: int, column_count: int) -> Array:
    """Draw standard normal columns that share two latent factors."""
    loadings = rng.normal(0, rng.uniform(0.2, 0.9), (2, column_count))
    values = rng.normal(size=(row_count, 2)) @ loadings + rng.normal(size=(row_count, column_count))
    return np.asarray(values / np.sqrt(1 + np.sum(loadings**2, axis=0)))


def make_labs(values: Array, decimals: int = 1) -> pd.DataFrame:
    return pd.DataFrame((50 + 10 * values).round(decimals)).add_prefix("lab")


def make_measurements(rng: Generator, min_rows: int = 200, max_rows: int = 3000) -> pd.DataFrame:
    values = draw_correlated(rng, draw_size(rng, min_rows, max_rows), draw_size(rng, 3, 20))
    table = make_labs(values).assign(age=rng.integers(30, 85, len(values)))
    return table.assign(y=draw_outcome(rng, values[:, 0] - 0.7 * values[:, 1] - 1))


def make_flags(rng: Generator) -> pd.DataFrame:
    frailty = rng.normal(size=draw_size(rng, 300, 5000))
    log_odds = rng.uniform(1, 2.5) * frailty - rng.uniform(1, 3)
    flags = {f"flag{i}": draw_outcome(rng, log_odds) for i in range(draw_size(rng, 6, 30))}
    table = pd.DataFrame(flags)
    table["y"] = draw_outcome(rng, 6 * table.mean(axis=1).to_numpy() - 2.2)
    if rng.random() < 0.4:
        table["age"] = (60 + 8 * frailty + rng.normal(0, 8, len(table))).round()
    return table


def make_questionnaire(rng: Generator) -> pd.DataFrame:
    trait = rng.normal(size=(draw_size(rng, 200, 4000), 1))
    noise = rng.normal(0, rng.uniform(0.4, 1), (len(trait), draw_size(rng, 5, 20)))
    table = pd.DataFrame(np.digitize(trait + noise, [0.2, 1, 1.8])).add_prefix("item")
    total = table.sum(axis=1)
    if rng.random() < 0.5:
        table["total"] = total
    if rng.random() < 0.25:
        return table.assign(y=(total > total.quantile(0.75)).astype(int))
    return table.assign(y=draw_outcome(rng, 2 * trait[:, 0] - 1.5))


def make_codes(rng: Generator) -> pd.DataFrame:
    table = make_measurements(rng, 1000, 5000).iloc[:, -draw_size(rng, 3, 8) :]
    log_odds = np.full(len(table), -1.2)
    for name in ("diagnosis", "procedure")[: rng.integers(1, 3)]:
        code_count = draw_size(rng, 15, len(table) // 15)
        codes = rng.choice(code_count, len(table), p=rng.dirichlet(np.full(code_count, 2)))
        table[name] = [f"{'EIJKN'[code % 5]}{10 + code // 5}.{code % 7}" for code in codes]
        log_odds += rng.normal(0, 1.2, code_count)[codes]
    return table.assign(y=draw_outcome(rng, log_odds))


def make_clusters(rng: Generator) -> pd.DataFrame:
    cluster_count = draw_size(rng, 3, 15)
    column_count = draw_size(rng, 4, 20)
    clusters = rng.integers(cluster_count, size=cluster_count * draw_size(rng, 60, 300))
    noise = rng.normal(0, rng.uniform(0.2, 0.7), (len(clusters), column_count))
    table = make_labs(rng.normal(size=(cluster_count, column_count))[clusters] + noise)
    return table.assign(
        y=draw_outcome(rng, rng.permutation(np.linspace(-3, 1.5, cluster_count))[clusters])
    )


def make_sorted(rng: Generator) -> pd.DataFrame:
    table = make_measurements(rng, 80, 400)
    marker = rng.lognormal(rng.uniform(6, 11), rng.uniform(0.4, 1.3), len(table)) * (1 + table.y)
    return table.assign(marker=marker.round()).sort_values("marker", ascending=rng.random() < 0.5)


def make_signed_scale(rng: Generator) -> pd.DataFrame:
    table = make_measurements(rng)
    scale = rng.choice([0, 1, 2, -4, -5], len(table), p=[0.5, 0.1, 0.05, 0.15, 0.2])
    return table.assign(sedation=scale, y=draw_outcome(rng, -2 - 0.5 * scale))


def make_nonlinear(rng: Generator) -> pd.DataFrame:
    values = draw_correlated(rng, draw_size(rng, 300, 3000), draw_size(rng, 3, 10))
    a, b, c = values.T[:3]
    log_odds = [2.5 * a * b + c - 1, 2 * (a * a + b * b) - 4, 20 * (np.maximum(a, b) - 1)]
    return make_labs(values).assign(y=draw_outcome(rng, log_odds[rng.integers(3)]))


def make_derived(rng: Generator) -> pd.DataFrame:
    """Generate measurements with a ratio, a sum and a panel that is missing as a whole."""
    table = make_measurements(rng)
    table = table.assign(ratio=(table.lab0 / table.lab1).round(3), total=table.lab1 + table.lab2)
    panel = [name for name in table.columns if name not in ("age", "y")]
    table.loc[rng.random(len(table)) < rng.uniform(0, 0.3), panel] = np.nan
    return table.assign(sex=rng.integers(2, size=len(table)))


def add_noise_outcome(rng: Generator, table: pd.DataFrame, drift: float = 0) -> pd.DataFrame:
    """Add an outcome that depends on the patient alone, plus `drift` between visits."""
    patients = table.index.to_numpy()
    risk = rng.normal(size=patients.max() + 1)[patients] + drift * rng.normal(size=len(table))
    return table.assign(y=(risk > np.quantile(risk, rng.uniform(0.55, 0.8))).astype(int))


def make_visits(
    rng: Generator,
    visit_range: tuple[int, int] = (2, 6),
    noise_range: tuple[float, float] = (0.05, 0.4),
    column_range: tuple[int, int] = (6, 30),
    return_probability: float = 1,
    drift: float = 0,
) -> pd.DataFrame:
    visit_count = draw_size(rng, *visit_range)
    patient_count = draw_size(rng, 150, max(3000 // visit_count, 150))
    counts = np.where(rng.random(patient_count) < return_probability, visit_count, 1)
    patients = np.repeat(np.arange(patient_count), counts)
    values = draw_correlated(rng, patient_count, draw_size(rng, *column_range))[patients]
    table = make_labs(values + rng.normal(0, rng.uniform(*noise_range), values.shape))
    table["age"] = rng.integers(30, 85, patient_count)[patients]
    table["sex"] = rng.choice(["F", "M"], patient_count)[patients]
    return add_noise_outcome(rng, table.set_axis(patients), drift).sample(frac=1, random_state=rng)


def make_repeated_answers(rng: Generator) -> pd.DataFrame:
    patient_count = draw_size(rng, 150, 800)
    patients = np.repeat(np.arange(patient_count), rng.integers(2, 5))
    answers = np.digitize(draw_correlated(rng, patient_count, draw_size(rng, 15, 30)), [-0.4, 0.5])
    table = pd.DataFrame(answers[patients], index=patients).add_prefix("item")
    changed = table.mask(rng.random(table.shape) < 0.05, rng.integers(3, size=table.shape))
    return add_noise_outcome(rng, changed)


def make_duplicates(rng: Generator, coarse: bool = False, cases_only: bool = False) -> pd.DataFrame:
    values = draw_correlated(rng, draw_size(rng, 250, 1200), draw_size(rng, 8, 16))
    answers = pd.DataFrame(np.digitize(values, [-0.4, 0.5])).add_prefix("item")
    table = add_noise_outcome(rng, answers if coarse else make_labs(values))
    source = table[table.y == 1] if cases_only else table
    duplicates = source.sample(frac=rng.uniform(0.3, 2), replace=True, random_state=rng)
    return pd.concat([table, duplicates]).sample(frac=1, random_state=rng)


def make_visits_with_id(rng: Generator, as_text: bool) -> pd.DataFrame:
    """Generate visits that correlate in three columns only, and an id column named `source`."""
    table = make_visits(rng, (3, 8), (0.3, 0.5), (3, 3)).drop(columns=["age", "sex"])
    noise = make_labs(rng.normal(size=(len(table), 10))).add_prefix("other_").set_axis(table.index)
    patient_count = table.index.max() + 1
    starts = rng.choice([60_000, 1_000_000, 1_200_000, 8_000_000], patient_count)
    ids = starts + rng.choice(150_000, patient_count, replace=False)
    if as_text:
        ids = np.array([f"{'MKO'[index % 3]}rec_{index}" for index in range(patient_count)])
    return pd.concat([table, noise], axis=1).assign(source=ids[table.index])


def make_smote(rng: Generator, decimals: int) -> pd.DataFrame:
    """Generate measurements and binary columns, oversample them to balance, and round again."""
    values = draw_correlated(rng, draw_size(rng, 300, 2500), draw_size(rng, 4, 14))
    table = make_labs(values, decimals)
    for index in range(rng.integers(6)):
        table[f"flag{index}"] = (rng.random(len(table)) < 0.3).astype(float)
    y = (rng.random(len(table)) < rng.uniform(0.08, 0.3)).astype(int)
    sampler = (SMOTE, SMOTE, ADASYN, BorderlineSMOTE)[rng.integers(4)]
    X, y = sampler(random_state=int(rng.integers(1000))).fit_resample(table, y)
    X = X.round({name: decimals if name.startswith("lab") else 0 for name in X.columns})
    patients = np.where(np.arange(len(X)) < len(table), np.arange(len(X)), -1)
    return X.assign(y=y).set_axis(patients).sample(frac=1, random_state=rng)


INDEPENDENT: dict[str, TableGenerator] = {
    "correlated flags": make_flags,
    "questionnaire": make_questionnaire,
    "informative codes": make_codes,
    "natural clusters": make_clusters,
    "sorted by a measurement": make_sorted,
    "signed scale": make_signed_scale,
    "nonlinear outcome": make_nonlinear,
    "derived columns": make_derived,
    "few rows": partial(make_measurements, min_rows=50, max_rows=150),
    "many rows": partial(make_measurements, min_rows=5000, max_rows=20_000),
}
RELATED: dict[str, TableGenerator] = {
    "visits": make_visits,
    "many visits": partial(make_visits, visit_range=(10, 30)),
    "some second visits": partial(make_visits, visit_range=(2, 2), return_probability=0.25),
    "noisy visits": partial(make_visits, noise_range=(0.4, 0.6), column_range=(12, 50)),
    "changing outcome": partial(make_visits, drift=0.7),
    "repeated answers": make_repeated_answers,
    "duplicates": make_duplicates,
    "coarse duplicates": partial(make_duplicates, coarse=True),
    "duplicated cases": partial(make_duplicates, coarse=True, cases_only=True),
    "text id": partial(make_visits_with_id, as_text=True),
    "irregular id": partial(make_visits_with_id, as_text=False),
    "SMOTE, one decimal": partial(make_smote, decimals=1),
    "SMOTE, integers": partial(make_smote, decimals=0),
}
