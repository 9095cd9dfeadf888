"""A predictor that takes a weighted mean of its members' log-odds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import expit

from .additive import AdditivePredictor
from .cells import Array
from .decision import to_log_odds
from .predictor import PipelinePredictor, Predictor
from .splines import SplinePredictor

MEMBER_KINDS: dict[str, Any] = {
    "additive": AdditivePredictor,
    "pipeline": PipelinePredictor,
    "splines": SplinePredictor,
}


@dataclass(frozen=True)
class BlendMember:
    """One weighted predictor of a blend."""

    name: str
    weight: float  # the members' weights sum to one
    predictor: Predictor  # its raw scores are probabilities


@dataclass(frozen=True)
class BlendPredictor:
    """A `Predictor` whose log-odds are the weighted mean of those of its `members`."""

    members: Sequence[BlendMember]

    def predict_raw(self, X: Array) -> Array:
        active_members = [member for member in self.members if member.weight]
        return blend_probabilities(
            [member.predictor.predict_raw(X) for member in active_members],
            [member.weight for member in active_members],
        )

    def select_columns(self, column_indices: Sequence[int], fill_values: Sequence[float]) -> Self:
        members = (
            replace(member, predictor=member.predictor.select_columns(column_indices, fill_values))
            for member in self.members
        )
        return replace(self, members=list(members))

    def iter_estimators(self) -> Iterator[Any]:
        for member in self.members:
            yield from member.predictor.iter_estimators()

    def save(self, directory: Path) -> dict[str, Any]:
        entries = []
        for index, member in enumerate(self.members):
            member_directory = directory / f"member{index}"
            member_directory.mkdir()
            predictor_entry = member.predictor.save(member_directory)
            entries.append(
                {"name": member.name, "weight": member.weight, "predictor": predictor_entry}
            )
        return {"kind": "blend", "members": entries}

    @classmethod
    def load(cls, entry: dict[str, Any], directory: Path) -> Self:
        members = []
        for index, member in enumerate(entry["members"]):
            predictor_entry = member["predictor"]
            predictor = MEMBER_KINDS[predictor_entry["kind"]].load(
                predictor_entry, directory / f"member{index}"
            )
            members.append(BlendMember(member["name"], member["weight"], predictor))
        return cls(members)


def blend_probabilities(probabilities: Sequence[Array], weights: Sequence[float]) -> Array:
    """Return the inverse logit of the `weights`-weighted sum of the `probabilities`' logits."""
    weighted_log_odds = (
        weight * to_log_odds(probability)
        for probability, weight in zip(probabilities, weights, strict=True)
    )
    return np.asarray(expit(sum(weighted_log_odds)))
