"""Forward-filling `data.group` where an id is written only on a patient's first row."""

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from diabetes.cohort.duplicates.ranked_table import WholeTable
from diabetes.cohort.load_log import LoadLog
from diabetes.cohort.type_inference import require_column
from diabetes.errors import DataError
from diabetes.inference.cells import Array, Cells
from diabetes.settings.data import Source


def fill_continued_ids(
    rows: pd.DataFrame, source: Source, missing: tuple[str, ...], load_log: LoadLog
) -> pd.DataFrame:
    """Return `rows` with the ids forward-filled, if blank rows resemble the row above.

    This comes before rows with no outcome are dropped, because one of those may hold the id.
    """
    if not source.group:
        return rows
    name = require_column(rows, source.group, "group")
    ids = Cells.from_series(rows[name], missing).codes
    is_missing = ids < 0
    indices = np.arange(len(rows))
    previous_id_indices = np.maximum.accumulate(np.where(is_missing, -1, indices))
    fillable_indices = np.flatnonzero(is_missing & (previous_id_indices >= 0))
    if not len(fillable_indices):
        return rows
    # If ids mostly repeat on consecutive rows, a blank means unknown, not unchanged.
    repeat_count = np.sum((ids[1:] == ids[:-1]) & ~is_missing[1:])
    if repeat_count > len(fillable_indices):
        return rows
    table = WholeTable(rows, name, missing)
    nearer_above_count, run_count = _count_nearer_above(
        table, is_missing, previous_id_indices, fillable_indices
    )
    is_significant = bdtrc(nearer_above_count - 1, run_count, 0.5) < 0.002
    if is_significant and nearer_above_count >= 0.8 * run_count:
        load_log.notes.append(
            f"{len(fillable_indices):,} rows with no '{name}' resemble the row above, and take its "
            "id. If they are other patients, give each an id in the file."
        )
        return rows.assign(
            **{
                name: rows[name].array.take(
                    np.where(previous_id_indices < 0, indices, previous_id_indices)
                )
            }
        )
    if not repeat_count and (
        is_significant
        or _is_periodic(is_missing)
        or (is_missing.mean() >= 0.5 and not is_missing[0])
    ):
        raise DataError(
            f"data.group: '{name}' is blank in {is_missing.sum():,} of {len(rows):,} rows, and the "
            "data cannot tell whether they belong to the patient above or to others. Fill in each "
            "row's id, with a new one wherever the patient is unknown."
        )
    return rows


def _count_nearer_above(
    table: WholeTable, is_missing: Array, previous_id_indices: Array, rows: Array
) -> tuple[int, int]:
    """Count the runs of blanks that are more similar to the id above than below, and all runs.

    Each is compared with its neighbour in the file, so a sorted table favours neither side.
    """
    other_columns = [name for name in table.values if name != table.target]
    starts = rows[previous_id_indices[rows] == rows - 1]
    id_indices = np.flatnonzero(~is_missing)
    starts = starts[starts < id_indices[-1]]
    if not (other_columns and len(starts)):
        return 0, 0
    next_id_indices = id_indices[np.searchsorted(id_indices, starts)]
    ranks = table.rank_columns(other_columns)
    upward = ranks.compute_similarity(starts, starts[:, None] - 1)
    downward = ranks.compute_similarity(next_id_indices - 1, next_id_indices[:, None])
    return int(np.sum(upward > downward)), int(np.sum(upward != downward))


def _is_periodic(is_missing: Array) -> bool:
    """Whether ids are followed by blanks far more often than if the blanks were scattered."""
    followed_count = np.sum(~is_missing[:-1] & is_missing[1:])
    return bool(bdtrc(followed_count - 1, np.sum(~is_missing), is_missing.mean()) < 0.001)
