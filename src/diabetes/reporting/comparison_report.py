"""The terminal output, the HTML page and the CSV files of a comparison of runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from diabetes.reporting.blocks import Section, collect_figure_files
from diabetes.reporting.renderers import html, spreadsheet
from diabetes.reporting.sections.leaderboard import (
    build_differences_frame,
    build_differences_section,
    build_figures_section,
    build_leaderboard_section,
    build_resampling_effect_section,
    build_sampler_grid_section,
)
from diabetes.reporting.sections.recommendation import (
    build_glossary_section,
    build_recommendation_section,
)
from diabetes.reporting.sections.resampling import describe_resampling_effect
from diabetes.stats.leaderboard import Differences, Ranking, compute_differences_from_best
from diabetes.stats.resampling_effect import estimate_resampling_effects


@dataclass(frozen=True)
class Comparison:
    """The report on the runs of `ranking`."""

    ranking: Ranking
    outcome: str  # the name of the target column
    notes: Sequence[str] = ()  # sentences on which runs were selected

    @cached_property
    def effects(self) -> pd.DataFrame:
        """The difference between each resampled run and its counterpart without a sampler."""
        ranking = self.ranking
        return estimate_resampling_effects(ranking.runs[: ranking.candidate_count])

    @cached_property
    def differences(self) -> Differences:
        return compute_differences_from_best(self.ranking)

    @cached_property
    def verdict(self) -> str:
        """The conclusion on whether resampling helped; empty if no run used a sampler."""
        runs = self.ranking.runs[: self.ranking.candidate_count]
        if all(run.sampler == "none" for run in runs):
            return ""
        return describe_resampling_effect(self.effects)

    @property
    def answer(self) -> Section:
        """The section that recommends a run."""
        return build_recommendation_section(self.ranking, self.outcome, self.verdict)

    @cached_property
    def sections(self) -> list[Section]:
        """The sections that both the terminal and the HTML page display."""
        return [
            self.answer,
            build_leaderboard_section(self.ranking),
            build_differences_section(self.differences, self.ranking.runs[0].name),
            build_sampler_grid_section(self.ranking),
            build_resampling_effect_section(self.effects),
            Section("Which runs", self.notes),
        ]

    def render_files(self) -> dict[str, bytes]:
        """Render the page, the figures and the non-empty tables, by artifact name."""
        sections = [*self.sections, build_figures_section(self.ranking), build_glossary_section()]
        tables = {
            "leaderboard.csv": self.ranking.leaderboard,
            "resampling.csv": self.effects,
            "differences.csv": build_differences_frame(self.differences),
        }
        page = html.render_page(f"Comparison of {len(self.ranking.runs)} runs", sections)
        return {
            **collect_figure_files(sections),
            **{name: spreadsheet.render_csv(table) for name, table in tables.items() if len(table)},
            "comparison.html": page,
        }
