"""Cautions for target leakage: columns that nearly determine the outcome, alone or together."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from diabetes.caution import Caution
from diabetes.cohort.cohort import Cohort
from diabetes.cohort.leakage.column_proxies import find_column_proxies
from diabetes.cohort.leakage.subset_search import (
    ColumnSet,
    ScreeningSample,
    find_best_subsets,
)
from diabetes.overrides import format_override

NEAR_PERFECT_AUC = 0.97
MIN_COMBINATION_AUC = 0.98
MAX_COMBINATION_SIZE = 3
MIN_COMBINATION_PATIENTS = 15  # per class; with fewer, some combination fits by chance
MAX_COUNTED_ROWS = 20_000
MAX_FITTED_ROWS = 750  # per class
DROP_ADVICE = "If it is not known at the time of prediction, add it to data.drop."


def detect_target_leakage(
    cohort: Cohort, allowed_proxies: Collection[str] = ()
) -> Iterator[Caution]:
    """Yield a caution for each column, or set of two or three, that nearly determines the outcome.

    A finding whose columns are all in `allowed_proxies` gets the code `allowed_proxy`.
    """
    outcome = cohort.schema.outcome
    sample = ScreeningSample.from_cohort(cohort, MAX_COUNTED_ROWS)
    controls, cases = (f"{outcome.name} = {label}" for label in outcome.labels)
    proxies = list(find_column_proxies(sample, (controls, cases)))

    def build_caution(code: str, finding: str, advice: str, indices: Iterable[int]) -> Caution:
        names = [sample.columns[index].name for index in indices]
        if all(name in allowed_proxies for name in names):
            declaration = "data.allow_proxies declares that this is known in time."
            return Caution("allowed_proxy", f"{finding} {declaration}")
        override = format_override(
            "data.allow_proxies", [*dict.fromkeys([*allowed_proxies, *names])]
        )
        return Caution(code, f"{finding} {advice} Otherwise, add {override} so the run can win.")

    fitted_sample = ScreeningSample.from_cohort(cohort, MAX_FITTED_ROWS)
    candidates = list(range(len(sample.columns)))
    while candidates and (combination := _find_leaking_combination(fitted_sample, candidates)):
        proxies = [
            proxy for proxy in proxies if proxy.column_index not in combination.column_indices
        ]
        caution = build_caution(
            "outcome_proxy",
            f"{_format_column_names(sample, combination)} together all but give the outcome (ROC "
            f"AUC {combination.roc_auc:.3f}).",
            "If the outcome was defined from them, or they are not known at the time of "
            "prediction, add them to data.drop.",
            combination.column_indices,
        )
        yield caution
        if caution.code != "allowed_proxy":
            break
        # An allowed combination must not mask another one.
        candidates = [index for index in candidates if index not in combination.column_indices]
    for proxy in proxies:
        yield build_caution(proxy.code, proxy.finding, DROP_ADVICE, [proxy.column_index])


def check_near_perfect_score(cohort: Cohort, roc_auc: float) -> Iterator[Caution]:
    """Yield `near_perfect` if the cross-validated `roc_auc` is at least `NEAR_PERFECT_AUC`.

    The caution names the smallest column subset that reaches about the same score. The subset is
    found with fast surrogate models; the run's model is not refitted.
    """
    if not roc_auc >= NEAR_PERFECT_AUC:
        return
    sample = ScreeningSample.from_cohort(cohort, MAX_FITTED_ROWS)
    required_auc = roc_auc - 0.015
    subsets = find_best_subsets(sample, range(len(sample.columns)), min_roc_auc=required_auc - 0.02)
    smallest = next((subset for subset in subsets if subset.roc_auc >= required_auc), None)
    if smallest:
        verb = "gives" if len(smallest.column_indices) == 1 else "give"
        cause = (
            f"{_format_column_names(sample, smallest)} alone {verb} {smallest.roc_auc:.3f}. Use "
            "data.drop for any column that defines the outcome, follows from it or is not known "
            "in time."
        )
    else:
        best = max(subsets, key=lambda subset: subset.roc_auc, default=None)
        detail = f" ({_format_column_names(sample, best)} give {best.roc_auc:.3f})" if best else ""
        cause = (
            f"No few columns explain it{detail}. Check that the classes were collected and "
            "recorded alike, and that no patient has rows in several folds."
        )
    yield Caution(
        "near_perfect",
        f"A ROC AUC of {roc_auc:.3f} is near perfect, which is rare in medicine. {cause}",
    )


def _find_leaking_combination(
    sample: ScreeningSample, candidates: Sequence[int]
) -> ColumnSet | None:
    """Return the smallest near-perfect subset of `candidates`, unless one column explains it."""
    if (
        min(sample.weights[sample.y].sum(), sample.weights[~sample.y].sum())
        < MIN_COMBINATION_PATIENTS
    ):
        return None
    subsets = find_best_subsets(sample, candidates, min_roc_auc=MIN_COMBINATION_AUC - 0.03)
    combination = next(
        (
            subset
            for subset in subsets[:MAX_COMBINATION_SIZE]
            if subset.roc_auc >= MIN_COMBINATION_AUC
        ),
        None,
    )
    if combination is None or not 1 < len(combination.column_indices) <= MAX_COMBINATION_SIZE:
        return None
    single_column_auc = subsets[0].roc_auc if len(subsets[0].column_indices) == 1 else 0.5
    return combination if 1 - single_column_auc > 4 * (1 - combination.roc_auc) else None


def _format_column_names(sample: ScreeningSample, subset: ColumnSet) -> str:
    *first, last = (f"'{sample.columns[index].name}'" for index in subset.column_indices)
    return f"{', '.join(first)} and {last}" if first else last
