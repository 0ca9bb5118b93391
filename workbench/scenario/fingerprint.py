"""Digests of all that a finding rests on. They are the same on every machine and clone."""

import hashlib
import os
from collections.abc import Hashable
from dataclasses import replace
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from workbench.common import limits
from workbench.common.errors import InputError
from workbench.common.fingerprints import Fingerprint, as_digested, digest, digest_of_texts
from workbench.common.text import shown
from workbench.evidence.design import ArmName
from workbench.scenario.graders import GraderSpec
from workbench.scenario.model import Arm, Case, Request, Scenario
from workbench.scenario.rows.graded_alike import GradingKeys
from workbench.scenario.rows.request_form import RequestForm, form_key

# Keys that no digest covers. They decide what a run costs or how it is fetched, not what it says.
_NO_BEARING = {
    "price",
    "embedding_price",
    "api_key_env",
    "auth",
    "free_params",
    "headers_env",
    "retries",
    "folder",
    "timeout_s",
}
# These are covered by the request that they are rendered into.
_RENDERED = {"system", "template", "templates", "vars"}
_EXAMPLES = {"should_pass", "should_fail", "min_accuracy"}
_RULE = {"rule", "alpha", "beta", "min_effect", "max_drop"}
_CLUTTER = {".DS_Store", "__pycache__", ".git"}
# A larger folder is listed in a finding as one entry.
_LISTED_FILES = 30


class Digests:
    """Makes the digests of a scenario's parts, reading each file and folder only once."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario.of_cells
        self._listed = dict(scenario.sources)
        self._requests: dict[tuple[int, int], tuple[Arm, Case, str]] = {}
        self._forms: dict[Hashable, RequestForm] = {}
        self._inputs: dict[tuple[int, int], tuple[Scenario, Case, str]] = {}
        self._grading_keys = GradingKeys()
        self._graded_alike: dict[Hashable, str] = {}
        self._graded: dict[int, tuple[Case, str]] = {}
        self._paths: dict[Path, str] = {}
        self._contents: dict[Path, dict[Path, str]] = {}
        self._tables: dict[int, tuple[BaseModel, str]] = {}

    def fingerprint(self) -> Fingerprint:
        return self._whole[0]

    def files(self) -> dict[str, str]:
        """The digest of each file that the fingerprint covers, by its name."""
        return self._whole[1]

    @cached_property
    def _whole(self) -> tuple[Fingerprint, dict[str, str]]:
        scenario = self._scenario
        cases = sorted(
            (self.input(scenario, c), "" if c.held_back else c.name, c.kind, self.graders(c))
            for c in scenario.cases
        )
        inputs = sorted({case[0] for case in cases})
        if len(scenario.arms) > 1 and any(case.metric == "cost" for case in scenario.cases):
            inputs += [price_digest(arm) for arm in scenario.arms.values()]
        rule = scenario.experiment.model_dump(include=_RULE)
        # These are added only where they apply, so that other scenarios keep their digests.
        rule |= {
            f"case {name}": [case.in_dataset, scenario.own_effect(case, as_dataset=case.in_dataset)]
            for name, case in scenario.written_cases.items()
            if case.in_dataset or case.min_effect or case.max_drop
        }
        rule |= {
            f"defect_rate {name}": [rate, scenario.own_effect(case, as_dataset=case.in_dataset)]
            for name, case in scenario.written_cases.items()
            if (rate := scenario.defect_rate(case))
        }
        rule |= {
            f"min_pass {name}": case.min_pass
            for name, case in scenario.written_cases.items()
            if case.min_pass
        }
        rule |= {
            f"units {name}": [(x.row.unit, x.row.held_back) for x in rows if x.row]
            for name, rows in scenario.inputs_of.items()
            if rows[0].hold_back or rows[0].cluster
        }
        files = {
            scenario.name_of(path): each for path, each in self._with_images_by_folder().items()
        }
        return Fingerprint(digest(inputs), digest([cases, rule])), dict(sorted(files.items()))

    def _with_images_by_folder(self) -> dict[Path, str]:
        """The files to list. Rows' images count as their folder, since a name may be an answer."""
        listed = dict(self._listed)
        found: dict[Path, str] = {}
        for case in (case for case in self._scenario.cases if case.images):
            found |= {x.path: x.digest for x in case.images if x.from_value and x.is_a_file}
        if found:
            # A gate lists the head's files, which lie in another copy than the base's rows.
            in_checkout = self._scenario.in_checkout
            images = set(map(in_checkout, found))
            listed = {path: x for path, x in listed.items() if in_checkout(path) not in images}
            folder = Path(os.path.commonpath([path.parent for path in images]))
            listed[folder] = digest([listed.get(folder), sorted(found.values())])
        return listed

    def input(self, scenario: Scenario, case: Case) -> str:
        """The digest of what a case sends. Cases with the same one share their runs."""
        if (key := (id(scenario), id(case))) not in self._inputs:
            requests = [self.request_of(scenario, arm, case) for arm in scenario.arms]
            self._inputs[key] = (scenario, case, digest_of_texts(requests))
        return self._inputs[key][2]

    def request_of(self, scenario: Scenario, arm_name: ArmName, case: Case) -> str:
        """The digest of what an arm sends for a case, worked out once."""
        arm = scenario.arms[arm_name]
        if (key := (id(arm), id(case))) not in self._requests:
            sent = self._from_its_form(arm, case) or self._as_json(scenario.request(arm_name, case))
            self._requests[key] = (arm, case, digest(sent.encode()))
        return self._requests[key][2]

    def _from_its_form(self, arm: Arm, case: Case) -> str | None:
        if not case.row:
            return None
        if not (form := self._forms.get(key := form_key(arm, case))):
            form = self._forms[key] = RequestForm(arm, case, self._as_json)
        return form.filled(case)

    def request(self, request: Request) -> str:
        return digest(self._as_json(request).encode())

    def _as_json(self, request: Request) -> str:
        images = [image.digest for image in request.images]
        sent: list[Any] = [self._table(request.settings), request.system, request.turns, images]
        # Each part is added only where it applies, so that other requests keep their digests.
        if request.follow_ups:
            sent.append({"follow_ups": request.follow_ups})
        if request.replay:
            sent.append({"replay": request.replay.digest})
        if request.vars:
            sent.append({"vars": dict(request.vars)})
        return as_digested(sent)

    def graders(self, case: Case) -> str:
        """The digest of all that turns a reply into this case's outcome."""
        if id(case) not in self._graded:
            about = case.artifact, bool(case.images), case.wants_refusal, case.metric
            if (key := (self._grading_keys.of(case), about)) not in self._graded_alike:
                self._graded_alike[key] = self._graders(case)
            self._graded[id(case)] = (case, self._graded_alike[key])
        return self._graded[id(case)][1]

    def _graders(self, case: Case) -> str:
        graded_by: list[Any] = [case.artifact, [self.grader(grader) for grader in case.graders]]
        values = [case.values(arm.settings) for arm in self._giving_values]
        names = case.names_in_graders
        used = [{name: each[name] for name in names if name in each} for each in values]
        # Each part is added only where it applies, so that other cases keep their digests.
        if case.graders_read_all_values:
            graded_by += values
        if any(used):
            graded_by.append({"filled": used})
        if case.images and any(grader.asks_model for grader in case.graders):
            graded_by.append("judged with its images")
        if any(x.grades_otherwise_now(each) for x in case.graders for each in values):
            graded_by.append("mended rules")
        if case.wants_refusal:
            graded_by.append("wants_refusal")
        if case.metric:
            graded_by.append({"metric": case.metric})
        return digest(graded_by)

    @cached_property
    def _giving_values(self) -> list[Arm]:
        """In a grid, one arm for each set of `vars`, so that a new cell changes no grader."""
        arms = self._scenario.arms.values()
        if not self._scenario.grid:
            return list(arms)
        return list({as_digested(arm.settings.vars): arm for arm in arms}.values())

    def grader(self, grader: GraderSpec) -> str:
        return self._table(grader)

    def path(self, path: Path) -> str:
        if path not in self._paths:
            files = self.contents(path)
            names = {file.relative_to(path).as_posix(): each for file, each in files.items()}
            self._paths[path] = digest(names)
            self._listed |= files if len(files) <= _LISTED_FILES else {path: self._paths[path]}
        return self._paths[path]

    def contents(self, path: Path) -> dict[Path, str]:
        """The digest of a file, or of each file in a folder, as it was when first asked for."""
        if path not in self._contents:
            self._contents[path] = {file: content_digest(file) for file in files_in(path)}
        return self._contents[path]

    def _table(self, table: BaseModel) -> str:
        # Thousands of cases may share one table. Holding it keeps its id from being reused.
        if id(table) not in self._tables:
            self._tables[id(table)] = (table, digest(self._values(table)))
        return self._tables[id(table)][1]

    def _values(self, table: BaseModel) -> dict[str, Any]:
        values = table.model_dump(
            exclude_defaults=True, exclude=_NO_BEARING | _RENDERED | _EXAMPLES
        )
        model = values.get("model", "")
        if model.endswith(".gguf") and Path(model).is_file():
            # Gigabytes are too slow to read at every look.
            values["model"] = [Path(model).name, Path(model).stat().st_size]
        if "gateway" in values:
            values["gateway"] = self._values(dict(table)["gateway"])
        if "providers" in values:
            values["providers"] = {n: self._values(x) for n, x in dict(table)["providers"].items()}
        if "tool" in values:
            values["tool"] = [self._values(tool) for tool in dict(table)["tool"]]
        return {key: self._value(value) for key, value in values.items()}

    def _value(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._value(each) for each in value]
        if isinstance(value, Path):
            return self.path(value)
        return float(value) if isinstance(value, Decimal) else value


def price_digest(arm: Arm) -> str:
    """The digest of an arm's price, on which only a verdict on cost rests."""
    price = arm.settings.price
    rates = dict(price) if price else {}
    return digest({kind: float(rate) for kind, rate in rates.items() if rate is not None})


def fingerprint_of_arm(scenario: Scenario, arm: ArmName) -> Fingerprint:
    """The fingerprint that the scenario would have with only this arm, whatever its name."""
    return Digests(replace(scenario, arms={arm: scenario.arms[arm]}, grid={})).fingerprint()


def arms_are_alike(scenario: Scenario) -> bool:
    """Whether all its arms have one fingerprint, so that there is no change to test."""
    return len({fingerprint_of_arm(scenario, arm) for arm in scenario.arms}) == 1


def files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files: list[Path] = []
    for folder, folders, names in os.walk(path):
        folders[:] = set(folders) - _CLUTTER
        files += [Path(folder, name) for name in names if name not in _CLUTTER]
        if len(files) > limits.FIXTURE_FILES:
            raise InputError(
                f"{shown(path)} holds more than {limits.FIXTURE_FILES:,} files. Make it smaller.",
                file=path,
            )
    return sorted(file for file in files if file.is_file())


def content_digest(file: Path) -> str:
    try:
        if file.stat().st_size > limits.FILE_BYTES:
            with file.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()[:12]
        # Git on Windows rewrites line ends, which must not make a finding stale.
        return digest(file.read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n"))
    except OSError as error:
        raise InputError(f"{shown(file)} cannot be read: {error.strerror}.", file=file) from None
