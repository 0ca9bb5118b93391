"""Checks that prompts have passing receipts for what they say today. It needs no store."""

import hashlib
from codecs import BOM_UTF8
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from workbench.common.errors import InputError
from workbench.common.text import count, one_line, read_bytes, read_text, shown
from workbench.receipts.write import SUFFIX, Json, skill_files, template_files
from workbench.scenario.fingerprint import files_in
from workbench.scenario.loading.load import load_scenario

Status = Literal["pass", "not_passed", "changed", "missing"]


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _Hashed(_Part):
    path: str
    sha256: str


class _Prompts(_Part):
    agent: _Hashed | None = None
    skills: list[_Hashed] = []
    baseline_skills: list[_Hashed] = []
    proposed_skills: list[_Hashed] = []

    @property
    def under_test(self) -> list[_Hashed]:
        return [*filter(None, [self.agent]), *self.skills, *self.proposed_skills]


class _Receipt(_Part):
    comparison: str
    scenario: str  # The case, in promptdiff's word.
    kind: str = "regression"
    ran_at: str
    verdict: str
    prompts: _Prompts
    reason: str | None = None
    cases: int = 0


@dataclass(frozen=True)
class CheckedPrompt:
    file: Path
    status: Status
    why: str

    @property
    def passed(self) -> bool:
        return self.status == "pass"


def check(paths: Sequence[Path], folder: Path) -> list[CheckedPrompt]:
    prompts = dict.fromkeys(file.resolve() for path in paths for file in _prompts_in(path))
    batches = _latest_batches(folder)
    return [_checked(file, batches, folder) for file in prompts]


def _prompts_in(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(
            f"{shown(path)} does not exist. Name a prompt, a folder or a scenario.", file=path
        )
    if path.is_file() and path.suffix.lower() in (".toml", ".json"):
        scenario = load_scenario(path)
        name, arm = list(scenario.arms.items())[-1]
        files = [*arm.settings.system, *skill_files(arm.settings)]
        if path.suffix.lower() == ".toml":  # Receipts in promptdiff's format hold no templates.
            files += template_files(scenario, name)
    else:
        files = files_in(path)
    if not files:
        raise InputError(
            f"{shown(path)} has no prompt files, so there is nothing to check.", file=path
        )
    return files


def _latest_batches(folder: Path) -> list[list[_Receipt]]:
    """Each scenario's newest receipts. Older ones are of cases since renamed or removed."""
    if folder.is_file():
        raise InputError(
            f"{shown(folder)} is a file. Give `--receipts` the folder of receipts.", file=folder
        )
    scenarios: dict[tuple[Path, str], list[_Receipt]] = {}
    for file in sorted(folder.rglob(f"*{SUFFIX}")):
        try:
            receipt = _Receipt.model_validate_json(read_text(file))
        except ValidationError as failure:
            error = failure.errors()[0]
            cause = ": ".join([*map(str, error["loc"][:1]), error["msg"]])
            raise InputError(
                f"{shown(file)} is not a receipt ({cause}). Delete it, and earn it again.",
                file=file,
            ) from None
        scenarios.setdefault((file.parent, receipt.comparison), []).append(receipt)
    latest = [(max(each.ran_at for each in found), found) for found in scenarios.values()]
    latest.sort(key=lambda pair: pair[0], reverse=True)
    return [[each for each in found if each.ran_at == at] for at, found in latest]


def _checked(file: Path, batches: list[list[_Receipt]], folder: Path) -> CheckedPrompt:
    hashes = _hashes(read_bytes(file))
    faults = [
        (batch[0].comparison, _fault(batch))
        for batch in batches
        if any(each.sha256 in hashes for each in batch[0].prompts.under_test)
    ]
    if passed := [name for name, fault in faults if not fault]:
        return CheckedPrompt(file, "pass", f"passed in {passed[0]}")
    if faults:
        return CheckedPrompt(file, "not_passed", f"in {faults[0][0]}, {faults[0][1]}")
    for receipt, *_ in batches:
        if any(each.sha256 in hashes for each in receipt.prompts.baseline_skills):
            return CheckedPrompt(
                file, "not_passed", f"in {receipt.comparison}, it was only the baseline"
            )
    for receipt, *_ in batches:
        if any(_is_named(file, each.path) for each in receipt.prompts.under_test):
            return CheckedPrompt(
                file, "changed", f"it changed after {receipt.comparison} tested it"
            )
    return CheckedPrompt(file, "missing", f"no receipt in {shown(folder)} names it")


def _fault(batch: list[_Receipt]) -> str | None:
    """Why a batch's receipts do not vouch for its prompt. One failed case is enough."""
    promises = [each for each in batch if each.kind != "compare"] or batch
    if lacking := [each for each in promises if each.verdict != "pass"]:
        worst = min(lacking, key=lambda each: each.verdict != "fail")
        return worst.reason or f"the receipt of `{worst.scenario}` says {worst.verdict}"
    if len(batch) < batch[0].cases:
        return f"only {len(batch)} of its {batch[0].cases} cases have a receipt"
    return None


def _hashes(content: bytes) -> set[str]:
    """The hashes of this text with any line ends or byte-order mark that git or an editor gives."""
    plain = content.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")
    texts = (plain, plain.replace(b"\n", b"\r\n"))
    saved = [mark + text for mark in (b"", BOM_UTF8) for text in texts]
    return {hashlib.sha256(each).hexdigest() for each in (content, *saved)}


def _is_named(file: Path, path: str) -> bool:
    """Whether a receipt's path, which starts at a scenario that may lie anywhere, is this file."""
    parts = tuple(part for part in Path(path).parts if part != "..")
    return file.parts[-len(parts) :] == parts


def checked_text(checked: Sequence[CheckedPrompt]) -> str:
    lines = [f"{'✓' if x.passed else '✗'} {shown(x.file)}: {one_line(x.why, 400)}" for x in checked]
    ending = "Every prompt has a passing receipt."
    if lacking := sum(not each.passed for each in checked):
        ending = (
            f"No passing receipt for {lacking} of {count(len(checked), 'prompt')}. "
            "`workbench compare FILE --receipts DIR` earns one."
        )
    return "\n".join([*lines, ending])


def checked_json(checked: Sequence[CheckedPrompt]) -> Json:
    prompts = [{"path": shown(x.file), "status": x.status, "why": x.why} for x in checked]
    return {"passed": all(each.passed for each in checked), "prompts": prompts}
