"""Naming runs by the settings in which they differ."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

Params = Mapping[str, object]
# Params that are derived from the others, and so distinguish nothing further.
DERIVED_PREFIXES = ("best.", "tuning.rows_used", "data.rows", "data.events", "data.columns")
DERIVED_SUFFIXES = ("._target_", ".design", ".learner", ".neighbours")
MAX_SETTINGS_IN_NAME = 3


def make_distinct_names(runs: Sequence[tuple[str, Params]]) -> list[str]:
    """Return a unique name for each `(name, params)` of `runs`.

    A repeated name gets the settings in which its runs differ, and then a number if necessary.
    """
    params_by_name = defaultdict(list)
    for name, params in runs:
        params_by_name[name].append(params)
    keys_by_name = {name: _find_differing_keys(group) for name, group in params_by_name.items()}
    names = [
        " ".join([name, *_format_settings(params, keys_by_name[name])])[:200]
        for name, params in runs
    ]
    totals = Counter(names)
    occurrences = Counter[str]()
    for index, name in enumerate(names):
        occurrences[name] += 1
        names[index] = name if totals[name] == 1 else f"{name} #{occurrences[name]}"
    return names


def list_differences(params: Params, other: Params, groups: Sequence[str]) -> list[str]:
    """Return the settings of `groups` in which `params` differs from `other`, as `key=value`."""
    keys = [key for key in _find_differing_keys([params, other]) if key.partition(".")[0] in groups]
    return _format_settings(params, keys)


def _find_differing_keys(runs: Sequence[Params]) -> list[str]:
    """Return the keys whose values differ: shallowest first, with `data.predictors` leading."""
    keys = {
        key
        for params in runs
        for key in params
        if not (key.startswith(DERIVED_PREFIXES) or key.endswith(DERIVED_SUFFIXES))
    }
    differing = {key for key in keys if len({str(params.get(key)) for params in runs}) > 1}
    # If a group's option differs, its name implies the differences in that group's keys.
    informative = (key for key in differing if "." not in key or key.split(".")[0] not in differing)
    return sorted(informative, key=lambda key: (key.count("."), key != "data.predictors", key))


def _format_settings(params: Params, keys: Sequence[str]) -> list[str]:
    return [_format_setting(key, str(params[key])) for key in keys if key in params][
        :MAX_SETTINGS_IN_NAME
    ]


def _format_setting(key: str, value: str) -> str:
    if key == "data.path":
        value = value.replace("\\", "/").rpartition("/")[2]
    elif value.startswith("["):
        value = value.replace("', '", ",").replace("['", "[").replace("']", "]")
    return f"{key.rpartition('.')[2]}={value}"
