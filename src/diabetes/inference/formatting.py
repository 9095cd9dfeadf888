"""Formatting of numbers, so that rounding never shows a false zero, 100% or sign."""

import math


def format_number(value: float | None, spec: str = ".3f") -> str:
    """Format `value` by the format `spec`. A missing value is a dash, and a zero has no sign."""
    if value is None or math.isnan(value):
        return "–"
    if spec.endswith("%"):
        magnitude = format_percent(abs(value), int(spec[-2]))
    else:
        magnitude = format(abs(value), spec.removeprefix("+"))
    if not magnitude.strip("0.%"):
        return magnitude
    if value < 0:
        return f"-{magnitude}"
    return f"+{magnitude}" if spec.startswith("+") else magnitude


def format_percent(proportion: float, decimals: int = 1) -> str:
    """Format `proportion` with `decimals`, or with more if it is within 1% of 0 or of 1."""
    if math.isnan(proportion):
        return "–"
    distance = 100 * min(abs(proportion), abs(1 - proportion))
    if 0 < distance < 1:
        significant_digits = 2 if decimals else 1
        needed = significant_digits - 1 - math.floor(math.log10(distance))
        digits = f"{100 * proportion:.{min(needed, 8)}f}".rstrip("0")
        decimals = max(decimals, len(digits.partition(".")[2]))
    return f"{proportion:z.{decimals}%}"
