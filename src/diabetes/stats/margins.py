"""Non-inferiority: whether a run's loss against the best run is within a margin."""

from enum import StrEnum

from diabetes.stats.estimate import Estimate
from diabetes.stats.metrics import METRICS

ABSOLUTE_MARGIN = 0.01  # for a metric without a `relative_margin`
ROUNDING_TOLERANCE = 1e-12


class MarginVerdict(StrEnum):
    """Where a loss lies. "Probably" means that its 95% interval crosses the margin."""

    WITHIN = "yes"
    PROBABLY_WITHIN = "probably"
    PROBABLY_BEYOND = "probably not"
    BEYOND = "no"

    @property
    def is_within(self) -> bool:
        return self in (MarginVerdict.WITHIN, MarginVerdict.PROBABLY_WITHIN)


def get_default_margin(metric: str, best_score: float) -> float:
    """Return the loss in `metric` that a simpler model may cost, to two significant digits."""
    relative_margin = METRICS[metric].relative_margin
    if not relative_margin:
        return ABSOLUTE_MARGIN
    return float(f"{relative_margin * best_score:.2g}")


def classify_loss(loss: Estimate, margin: float) -> MarginVerdict:
    """Compare `loss`, which is positive for a run that is worse than the best, with `margin`."""
    limit = margin + ROUNDING_TOLERANCE
    if loss.value <= limit:
        return MarginVerdict.WITHIN if loss.high <= limit else MarginVerdict.PROBABLY_WITHIN
    return MarginVerdict.BEYOND if loss.low > limit else MarginVerdict.PROBABLY_BEYOND
