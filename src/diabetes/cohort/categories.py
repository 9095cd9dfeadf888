"""Category labels: spelling variants, declared value labels, and masking of rare labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from diabetes.cohort.load_log import LoadLog
from diabetes.errors import format_list
from diabetes.inference.cells import NUMBER, Array, Cells, normalize_label
from diabetes.inference.input_validation import MIN_PATIENTS
from diabetes.inference.schema import RARE, Column
from diabetes.outcomes.labels import count_rows_by_key, is_potentially_private

GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1 ?)+")  # each letter twice, as in Bb and AaBb


def _find_spelling_variants(cells: Cells) -> dict[str, Counter[str]]:
    """Return the row count of each spelling, for each key that has more than one spelling."""
    counts_by_key: dict[str, Counter[str]] = defaultdict(Counter)
    for spelling, row_count in count_rows_by_key(replace(cells, exact=True)).items():
        counts_by_key[normalize_label(spelling)][spelling] = row_count
    return {key: spellings for key, spellings in counts_by_key.items() if len(spellings) > 1}


def is_spelling_significant(cells: Cells) -> bool:
    """Return whether spelling distinguishes labels, as in genotypes (Bb, bb) or codes (250.0,
    250.00).
    """
    if len(set(cells.keys)) == len(cells.keys):
        return False
    variants = _find_spelling_variants(cells)
    if numeric_variants := [counts for key, counts in variants.items() if NUMBER.fullmatch(key)]:
        # 1 and 1.0 are one label, unless other labels show that the decimals are part of a code.
        decimals_differ = any(
            sum("." in spelling for spelling in counts) > 1 for counts in numeric_variants
        )
        is_flag = np.isin(cells.numbers, (0, 1)).all()
        return bool((cells.numbers % 1 > 0).any() or (decimals_differ and not is_flag))
    has_mixed_case = any(
        not (spelling.isupper() or spelling.islower())
        for counts in variants.values()
        for spelling in counts
    )
    are_genotypes = bool(variants) and all(map(GENOTYPE.fullmatch, variants))
    return are_genotypes and (has_mixed_case or len(set(cells.keys)) == 1)


def add_spelling_note(name: str, cells: Cells, load_log: LoadLog) -> None:
    """Log whether the spelling variants in column `name`, if any, were merged or kept distinct."""
    variants = _find_spelling_variants(cells)
    if not cells.exact:  # merging 1 with 1.0 needs no note
        variants = {key: counts for key, counts in variants.items() if not NUMBER.fullmatch(key)}
    if not variants:
        return
    spellings = max(variants.values(), key=Counter.total)
    if cells.exact:
        subject = f"In '{name}', labels that differ only in how they are written"
        decision = "are kept apart. To join them, name the column in data.ignore_case."
    else:
        subject = f"In '{name}', labels that differ only in letter case"
        decision = "count as one. To keep them apart, name the column in data.as_written."
    load_log.notes.append(
        load_log.register_quotation(
            f"{subject} ({format_list(sorted(spellings), 3)}) {decision}",
            f"{subject} {decision}",
            replace(cells, exact=True).encode_labels(spellings) >= 0,
        )
    )


def map_labels_to_numbers(value_labels: Mapping[str, str]) -> dict[str, str]:
    """Return the numeric code of each declared label by its key, as in `{"none": "0"}`."""
    return {
        normalize_label(text): code for code, text in value_labels.items() if NUMBER.fullmatch(code)
    }


def mask_rare_labels(column: Column, codes: Array, patient_counts: Array) -> Column:
    """Remove the labels of fewer than `MIN_PATIENTS` patients, which may be notes or surnames.

    `codes` has each row's label and `patient_counts` each label's patients. A hidden label keeps
    its index, so the codes are unchanged.
    """
    counts = zip(column.levels, patient_counts, strict=True)
    rare = {key for key, count in counts if count < MIN_PATIENTS}
    if column.kind == "binary":  # both labels are needed for prediction, however rare
        rare = set(filter(is_potentially_private, rare))
    levels = dict(
        (f" {code}", RARE) if key in rare else (key, label)
        for code, (key, label) in enumerate(column.levels.items())
    )
    rare_codes = [code for code, key in enumerate(column.levels) if key in rare]
    return replace(
        column,
        levels=levels,
        aliases={code: key for code, key in column.aliases.items() if key not in rare},
        rare_proportion=float(np.isin(codes[~np.isnan(codes)], rare_codes).mean()),
    )
