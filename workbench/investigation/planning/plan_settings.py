"""The keys that decide what a batch costs and can find, as the app's dialogs change them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from workbench.evidence.design import Design
from workbench.investigation.actions import parse_usd
from workbench.investigation.authoring.typed_values import (
    PRICE_EXAMPLE,
    parse_price,
    parse_share,
    parse_whole,
)
from workbench.scenario.loading.layers import read_layers
from workbench.scenario.model import Case, Scenario
from workbench.scenario.settings import GatewayKeys, InheritedPrice, Price
from workbench.scenario.writing.editing import Place, edit, in_case

# The rates that the app offers.
RATES = (0.3, 0.1, 0.05, 0.02, 0.01, 0.002)


@dataclass(frozen=True)
class Setting:
    label: str
    value: str  # As a person would type it. Empty if no file sets it.
    hint: str
    parse: Callable[[str], Any]
    places: tuple[Place, ...]


def settings_of(scenario: Scenario, *, for_verdict: bool) -> list[Setting]:
    on_rows = all(case.in_dataset for case in scenario.cases)
    runs = "passes over the rows" if on_rows else "runs per arm"
    return [
        _of_experiment(scenario, "runs", f"the most {runs}" if for_verdict else runs, parse_whole),
        *(_margins(scenario) if for_verdict else ()),
        *_of_models(scenario, "max_tokens", "the longest reply to allow", parse_whole),
        *_of_models(scenario, "price", PRICE_EXAMPLE, parse_price),
        _of_experiment(scenario, "budget_usd", "the cap on all that it spends", parse_usd),
    ]


def save(scenario: Scenario, settings: Sequence[Setting], typed: Sequence[str]) -> Scenario:
    """Writes the values that were changed. An empty one removes its key."""
    edits = []
    for setting, text in zip(settings, map(str.strip, typed), strict=True):
        if text != setting.value:
            value = setting.parse(text) if text else None
            edits += [(place, value) for place in setting.places]
    return edit(scenario, edits)


def _of_experiment(scenario: Scenario, key: str, hint: str, parse: Callable[[str], Any]) -> Setting:
    given = key in scenario.experiment.model_fields_set
    value = getattr(scenario.experiment, key) if given else None
    return Setting(key, _as_typed(value), hint, parse, (Place(scenario.file, (key,)),))


def _margins(scenario: Scenario) -> Iterator[Setting]:
    """A setting for each margin that some case uses: the scenario's, or a case's own."""
    hints = {
        "min_effect": "the smallest gain worth finding, such as 0.2",
        "max_drop": "the drop in pass rate to rule out, such as 0.1",
        "defect_rate": "how rare the defect may be, such as 0.05",
    }
    for key, hint in hints.items():
        cases = {n: x for n, x in scenario.written_cases.items() if _uses(scenario, x, key)}
        if not all(getattr(case, key) for case in cases.values()):
            yield _of_experiment(scenario, key, hint, parse_share)
        for name, case in cases.items():
            if own := getattr(case, key):
                place = in_case(scenario, name, key)
                yield Setting(f"{key} of {name}"[:32], _as_typed(own), hint, parse_share, (place,))


def _uses(scenario: Scenario, case: Case, key: str) -> bool:
    if key == "defect_rate":
        return case.kind == "target" and not case.metric
    return len(scenario.arms) > 1 and (key == "max_drop") == (case.kind == "regression")


def _of_models(
    scenario: Scenario, key: str, hint: str, parse: Callable[[str], Any]
) -> Iterator[Setting]:
    """One setting if the arms are alike in this key, and otherwise one for each arm."""
    arms = {name: arm.settings for name, arm in scenario.arms.items()}
    keys = {n: x.model_keys for n, x in arms.items() if key in x.model_keys.keys_read()}
    values = {name: _as_typed(getattr(each, key)) for name, each in keys.items()}
    paths = {n: ("gateway", key) if isinstance(x, GatewayKeys) else (key,) for n, x in keys.items()}
    alike = {(values[name], paths[name], each.model) for name, each in keys.items()}
    if len(alike) == 1 and len(keys) == len(arms) and not _is_set_for_an_arm(scenario, key):
        ((value, path, _),) = alike
        yield Setting(key, value, hint, parse, (Place(scenario.file, path),))
        return
    for name in keys:
        place = Place(scenario.file, (name, *paths[name]))
        yield Setting(f"{key} of {name}", values[name], hint, parse, (place,))


def _is_set_for_an_arm(scenario: Scenario, key: str) -> bool:
    """Whether an arm's own table has the key, which beats one at the top of any file."""
    layers = read_layers(scenario.file) if scenario.is_toml else []
    tables = (table for x in layers for table in (x.file.baseline, x.file.proposed) if table)
    return any(key in table.model_keys.model_fields_set for table in tables)


def _as_typed(value: Any) -> str:
    if value is None or isinstance(value, InheritedPrice):
        return ""
    if isinstance(value, Price):
        return "" if None in (value.input, value.output) else f"{value.input}, {value.output}"
    return str(value)


def with_defect_rate(scenario: Scenario, rate: float) -> Scenario:
    """The scenario as `set_defect_rate` would leave it. It writes nothing."""
    cases = tuple(replace(x, defect_rate=rate) if x.defect_rate else x for x in scenario.cases)
    changes = {"defect_rate": rate, "runs": None}
    return replace(scenario, cases=cases, experiment=scenario.experiment.model_copy(update=changes))


def set_defect_rate(scenario: Scenario, rate: float, design: Design) -> None:
    """Writes the rate in the scenario's files. If they set `runs`, that is raised to fit."""
    own = [name for name, case in scenario.written_cases.items() if case.defect_rate]
    places = [in_case(scenario, name, "defect_rate") for name in own]
    edits = [(place, rate) for place in [Place(scenario.file, ("defect_rate",)), *places]]
    if runs := scenario.experiment.runs:
        fitting = max(case.runs or design.runs for case in design.cases)
        edits.append((Place(scenario.file, ("runs",)), max(runs, fitting)))
    edit(scenario, edits)
