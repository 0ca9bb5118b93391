"""A scenario as the engine uses it: inherited, read from disk and checked."""

import base64
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError, SetupError, suggest
from workbench.common.fingerprints import digest
from workbench.common.next_steps import NextStep
from workbench.common.places import name_within
from workbench.common.text import shown
from workbench.common.variables import ENV_FILE
from workbench.evidence.design import BASELINE, ArmName, Kind, Metric
from workbench.scenario.graders import GraderSpec
from workbench.scenario.keys.chat import looks_like_a_chat, turns_in
from workbench.scenario.schema import Experiment, ImproveKeys
from workbench.scenario.settings import Settings, StoredSettings
from workbench.scenario.templates.filling import (
    PLACEHOLDER,
    TemplateError,
    Templates,
    literal_parts,
    templates_for,
)
from workbench.steps.replay import Replay
from workbench.wire.model import Turn

# The default of both `min_effect` and `max_drop` for a dataset, whose many rows can find less.
DATASET_EFFECT = 0.1
ALIAS_MARK = "/row-"
STORED_REPLY = "reply"  # In the `vars` of a request to the stored runner.


@dataclass(frozen=True)
class FormatWording:
    """How a file's format spells what a message may advise. These are TOML's spellings."""

    vars: str = "`vars`"
    prompt_file: str = "`prompt_file`"
    file_value: str = 'write `vars = { NAME = { file = "…" } }`'
    use_jinja: str = 'set `templates = "jinja"`'
    use_turns: str = "put it in a `prompt_file`, or use `turns`"
    second_arm: str = "a [proposed] table"
    proposed: str = "[proposed]"
    target: str = 'kind = "target"'
    # By the key of a SetupError, what to say in place of its fix.
    fixes: Mapping[str, str] = field(default_factory=dict)

    def explain(self, error: SetupError) -> str:
        if error.key and error.key in self.fixes:
            return f"{error.cause} {self.fixes[error.key]}".strip()
        return str(error)


@dataclass(frozen=True)
class Image:
    path: Path  # Only a name, if the image was given as data.
    media_type: str
    data: bytes = field(repr=False)
    from_value: bool = False  # A row or a variable gave it, or it was written out as data.

    @property
    def is_a_file(self) -> bool:
        return self.path.is_absolute()

    @cached_property
    def digest(self) -> str:
        return digest(self.data)

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.data).decode()}"


@dataclass(frozen=True)
class RowValues:
    """One row of a `dataset` or a `cases_file`."""

    file: Path
    name: str
    cells: Mapping[str, str]  # Every column, by its plain name.
    text: str  # The cells that the prompts use, which is what a person would call its input.
    input: tuple[str, ...]  # The cells that the baseline's prompt uses.
    # What tells one question from another beside its text: the cells that its graders read, and
    # its images.
    expected: tuple[str, ...]
    unit: str  # The same for rows that count as one.
    held_back: bool
    named_after_its_text: bool = False  # It has no `name`, or that column is data.


@dataclass(frozen=True)
class Case:
    """One input and its graders. A file of rows is read as one of these for each row."""

    name: str
    kind: Kind
    prompt: str | None  # None if the last of the turns is the input, or the arm's `template` is.
    graders: tuple[GraderSpec, ...]
    vars: Mapping[str, str] = field(default_factory=dict)
    turns: tuple[Turn, ...] = ()
    images: tuple[Image, ...] = ()
    artifact: str | None = None
    # Arm settings that this case replaces, such as its own fixture.
    overrides: Mapping[str, Any] = field(default_factory=dict)
    runs: int | None = None
    group: str | None = None  # The name in the file, for a case made from a row.
    prompt_file: Path | None = None  # Where the prompt was read from.
    turn_files: Mapping[int, Path] = field(default_factory=dict)  # The same, by a turn's index.
    wants_refusal: bool = False
    row: RowValues | None = None
    in_dataset: bool = False  # Its group gets one verdict, and it has none of its own.
    min_effect: float | None = None
    max_drop: float | None = None
    defect_rate: float | None = None
    min_pass: float | None = None
    metric: Metric | None = None
    kind_given: bool = True  # False if its file left `kind` to the default.
    follow_ups: tuple[str, ...] = ()
    replay: Replay | None = None
    hold_back: float | None = None
    cluster: str | None = None

    def copy_with(self, **changes: Any) -> "Case":
        """As `dataclasses.replace`, which is too slow to call for each row of a large file."""
        copy = object.__new__(Case)
        vars(copy).update(vars(self), **changes)
        return copy

    @property
    def held_back(self) -> bool:
        return bool(self.row and self.row.held_back)

    @property
    def named_after_its_text(self) -> bool:
        return bool(self.row and self.row.named_after_its_text) and not self.held_back

    @property
    def alias(self) -> str:
        """Its name in the notebook and in receipts, which hold no row's text."""
        return alias_of(self.written_name, self.name) if self.named_after_its_text else self.name

    def without_held_back(self, message: str) -> str:
        """A message about this case, without its cells if it is a held-back row."""
        cells = self.row.cells.values() if self.row and self.held_back else ()
        for cell in sorted(filter(str.strip, cells), key=len, reverse=True):
            message = re.sub(rf"(?<!\w){re.escape(cell.strip())}(?!\w)", "(held back)", message)
        return message

    @property
    def verdict_name(self) -> str:
        """The name under which it is graded and reported: its dataset's, or else its own."""
        return self.written_name if self.in_dataset else self.name

    @property
    def written_name(self) -> str:
        """Its name in the scenario file, which the cases of one file's rows share."""
        return self.group or self.name

    @property
    def row_key(self) -> tuple[str, str]:
        """Names its row wherever that stands in the file, even if it is held back."""
        return self.written_name, self.row.name if self.row else ""

    @property
    def only_gathers(self) -> bool:
        """Whether it has no grader and no metric, so that its replies are only there to be read."""
        return not (self.graders or self.metric)

    @property
    def ends_in_an_input(self) -> bool:
        """Whether it has something to send without an arm's `template`."""
        return self.prompt is not None or bool(self.turns and self.turns[-1]["role"] != "assistant")

    @property
    def graders_read_all_values(self) -> bool:
        """Whether a grader may read any of its values, even one that no prompt uses."""
        return any(grader.reads_all_values for grader in self.graders)

    @property
    def names_in_graders(self) -> list[str]:
        return list(dict.fromkeys(name for grader in self.graders for name in grader.names_used))

    def values(self, arm: Settings) -> dict[str, str]:
        """The values for this case in that arm. Where both give one, the case's is used."""
        return {**arm.vars, **self.vars}

    def expected(self, values: Mapping[str, str]) -> str | None:
        """What its first `answer` or `equals` expects with these values, if it has such a rule."""
        answers = (grader.expected(grader.own_values(values)) for grader in self.graders)
        return next((answer for answer in answers if answer is not None), None)


@dataclass(frozen=True)
class Arm:
    """One setup under test. Its texts still have their {{names}} in place."""

    settings: Settings
    system: str  # The prompt files, joined.
    template: str | None = None  # The prompt of each case that has none of its own.
    # Cases whose prompt and turns this arm words differently, by their written names. In a gate,
    # each side has its own version of a prompt file.
    rewordings: Mapping[str, Case] = field(default_factory=dict)
    # A prompt that is a list of chat messages is sent as turns. Not so in every file format.
    reads_chats: bool = True
    # For a runner that needs no prompt: what stands for one, if there is no `template` either.
    usual_prompt: str | None = None
    replies: Mapping[tuple[str, str], str] = field(default_factory=dict)  # If stored, by `row_key`.
    # In a gate: this side's version of each changed file that its program may read.
    changed_files: tuple[Path, ...] = field(default=(), compare=False)
    # For a function that a Python program passed: the texts that it holds, by the file of their
    # code. A file with None counts whole. They may hold secrets, so they are never stored.
    held: Mapping[Path, str | None] | None = field(default=None, compare=False, repr=False)

    @property
    def templates(self) -> Templates:
        return templates_for(self.settings.templates)

    def worded(self, case: Case) -> Case:
        """The case whose prompt and turns this arm sends."""
        return self.rewordings.get(case.written_name, case)

    def prompt_for(self, case: Case) -> str | None:
        case = self.worded(case)
        if case.ends_in_an_input:
            return case.prompt
        return self.usual_prompt if self.template is None else self.template

    def texts(self, case: Case) -> list[str]:
        """Every text that it fills in for this case."""
        turns = (*self.prompt_turns(case), *self.worded(case).turns)
        of_keys = self.settings.texts
        return [*(turn["content"] for turn in turns), *case.follow_ups, self.system, *of_keys]

    def common_texts(self, case: Case) -> tuple[str, ...]:
        """What it would send for this case whatever the row: its wording, and its own values."""
        wording = (part for text in self.texts(case) for part in literal_parts(text))
        cells = case.row.cells if case.row else {}
        values = (value for name, value in case.values(self.settings).items() if name not in cells)
        return (*wording, *values)

    def names_used(self, case: Case) -> list[str]:
        names = (name for text in self.texts(case) for name in self.templates.names_in(text))
        return list(dict.fromkeys(names))

    def names_needed(self, case: Case) -> list[str]:
        """Names that must have a value. Jinja may give one a default, so only rendering tells."""
        used = self.names_used(case)
        return used if self.settings.templates == "plain" else []

    def request(self, case: Case) -> "Request":
        """What this arm sends for the case, with its values filled in. Raises TemplateError."""
        fill = partial(self.templates.fill, values=case.values(self.settings))

        def filled(turn: Turn) -> Turn:
            return {**turn, "content": fill(turn["content"])}

        asked = tuple(map(filled, self.prompt_turns(case)))
        if len(asked) == 1:
            asked = self._chat_in(asked[0]["content"], case) or asked
        system = fill(self.system)
        if added := [turn["content"] for turn in asked if turn["role"] == "system"]:
            system = join_prompts([system, *added] if system else added)
        turns = (*map(filled, self.worded(case).turns), *asked[len(added) :])
        settings = self.settings.with_overrides(case.overrides)
        if (tools := [x.filled(fill) for x in settings.tool]) != settings.tool:
            settings = settings.model_copy(update={"tool": tools})
        follow_ups = tuple(map(fill, case.follow_ups))
        given = settings.values_given(case.values(self.settings))
        if self.replies:
            given = {STORED_REPLY: self.replies.get(case.row_key, "")}
        return Request(settings, system, turns, case.images, case.replay, follow_ups, given)

    def prompt_turns(self, case: Case) -> tuple[Turn, ...]:
        """The prompt as turns, unfilled: one user message, or those that its file lists."""
        # A file of messages is read before it is filled, so a quote in a value cannot break it.
        if (prompt := self.prompt_for(case)) is None:
            return ()
        return self._chat_in(prompt, case) or ({"role": "user", "content": prompt},)

    def chat_name(self, case: Case) -> str | None:
        """The name that is its whole prompt. A list of messages under it is sent as turns."""
        found = PLACEHOLDER.fullmatch((self.prompt_for(case) or "").strip())
        return found[1] if found and self.reads_chats else None

    def _chat_in(self, text: str, case: Case) -> tuple[Turn, ...] | None:
        return turns_in(text) if looks_like_a_chat(text) and self._may_be_a_chat(case) else None

    def _may_be_a_chat(self, case: Case) -> bool:
        """Whether the prompt is a whole file or a whole value, and not text typed in the case."""
        case = self.worded(case)
        if case.prompt is None or case.prompt_file:
            return self.reads_chats
        return self.reads_chats and bool(PLACEHOLDER.fullmatch(case.prompt.strip()))


@dataclass(frozen=True)
class Cell:
    """One combination of a grid's values."""

    values: Mapping[str, Any]  # By the grid's key: the value as written, or its table's name.
    keys: Mapping[str, Any]  # The arm keys that it sets, as the scenario's file would spell them.
    arm: Arm


@dataclass(frozen=True)
class Request:
    """All that one run is given."""

    settings: Settings
    system: str
    turns: tuple[Turn, ...]  # The whole conversation; the last turn is the input.
    images: tuple[Image, ...] = ()
    replay: Replay | None = None
    follow_ups: tuple[str, ...] = ()  # User messages, each to send after a reply.
    vars: Mapping[str, str] = field(default_factory=dict)  # See `Settings.values_given`.
    # In a later step of a conversation: how many turns it has gained since the input.
    turns_since_input: int = 0
    # The JSON that the prompt asks for. A provider that can is asked to hold the reply to it.
    reply_schema: dict[str, Any] | None = None

    @property
    def prompt(self) -> str:
        return self.turns[-1]["content"]

    @cached_property
    def record(self) -> dict[str, Any]:
        """The request as it is stored and shown."""
        unsent = {"system", "template", "vars", "folder"}
        settings = self.settings.model_dump(mode="json", exclude_defaults=True, exclude=unsent)
        record: dict[str, Any] = {
            "settings": {"runner": self.settings.runner, **settings},
            "system": self.system,
            "turns": list(self.turns),
            "images": [str(image.path) for image in self.images],
        }
        if self.follow_ups:
            record["follow_ups"] = list(self.follow_ups)
        if self.replay:
            record |= {"recording": str(self.replay.file or ""), "live_from": self.replay.live_from}
        return record


@dataclass(frozen=True)
class Flags:
    """Keys from the command line or from Python, in place of a file's. A batch stores them."""

    keys: dict[str, Any] = field(default_factory=dict)  # In the shape of a scenario file.
    # There is no file: the flags are the whole scenario, and its path only names it.
    without_file: bool = False
    format: str = ".json"  # The suffix of the kind of file whose keys these are.
    # Files that stand for functions of the Python program that gave the keys, until its call ends.
    stand_ins: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Scenario:
    file: Path
    root: Path  # The investigation's folder.
    id: str
    experiment: Experiment
    arms: Mapping[ArmName, Arm]
    cases: tuple[Case, ...]
    # Scenario files and the text files that they name, each with a digest of what matters in it.
    sources: Mapping[Path, str] = field(default_factory=dict)
    doubts: tuple[Doubt, ...] = ()
    # The file's format has no total cap, so each batch gets one of its own.
    capped_per_batch: bool = False
    # The gate reads copies of commits. From each copy's folder to the checkout that it stands for.
    copies: Mapping[Path, Path] = field(default_factory=dict)
    wording: FormatWording = field(default_factory=FormatWording)
    left_out: tuple[str, ...] = ()  # The cases that `only` took away.
    # In a gate: the files that may give keys, in place of those that the change could have written.
    trusted_env_files: tuple[Path, ...] | None = None
    # The cells of its [grid], by name. `arms` then has the baseline that they all start from.
    grid: Mapping[ArmName, Cell] = field(default_factory=dict)
    improve: ImproveKeys | None = None

    @property
    def of_cells(self) -> "Scenario":
        """With its grid's cells as its arms, if it has a grid."""
        if not self.grid or self.arms.keys() == self.grid.keys():
            return self
        return replace(self, arms={name: cell.arm for name, cell in self.grid.items()})

    def without_grid(self) -> "Scenario":
        """With only its baseline. Raises InputError if that could not run alone."""
        if not self.grid:
            return self
        baseline = self.arms[BASELINE]
        if isinstance(baseline.settings, StoredSettings) and not baseline.replies:
            raise self.error(
                "only its [grid] leads to stored replies. Give the `column` and any `file` of one "
                "cell at the top of the file."
            )
        lacks_template = baseline.template is None and not baseline.usual_prompt
        if lacks_template and not all(x.ends_in_an_input for x in self.written_cases.values()):
            raise self.error("only its [grid] gives a `template`. Add one at the top of the file.")
        return replace(self, grid={})

    @property
    def is_toml(self) -> bool:
        """Whether its file is in Workbench's own format, the only one that Workbench edits."""
        return self.file.suffix == ".toml"

    @property
    def tested(self) -> Arm:
        """The proposed arm, or the baseline if there is no other."""
        return list(self.arms.values())[-1]

    @property
    def env_files(self) -> tuple[Path, ...]:
        """Where a key is looked for when the environment lacks it."""
        if self.trusted_env_files is not None:
            return self.trusted_env_files
        return tuple(dict.fromkeys(folder / ENV_FILE for folder in (self.file.parent, self.root)))

    @property
    def has_stored_replies(self) -> bool:
        """Whether an arm's replies come from a file, so that each row can be run only once."""
        return any(arm.replies for arm in self.arms.values())

    def request(self, arm_name: ArmName, case: Case) -> Request:
        with self.blaming(case):
            return self.arms[arm_name].request(case)

    @cached_property
    def written_cases(self) -> dict[str, Case]:
        """A case for each name in the file. One row stands for all those of a `cases_file`."""
        return {case.written_name: case for case in self.cases}

    @cached_property
    def inputs_of(self) -> dict[str, list[Case]]:
        """What each verdict is about, by its name: one case, or a dataset's rows.

        Rows are in the order of their names, so that sorting the file changes nothing.
        """
        inputs: dict[str, list[Case]] = {}
        for case in self.cases:
            inputs.setdefault(case.verdict_name, []).append(case)
        return {
            name: sorted(rows, key=lambda case: case.row.name if case.row else "")
            for name, rows in inputs.items()
        }

    def own_effect(self, case: Case, *, as_dataset: bool) -> float | None:
        """The change that a case looks for, if that is not simply the scenario's."""
        key = "max_drop" if case.kind == "regression" else "min_effect"
        own: float | None = getattr(case, key)
        set_at_the_top = key in self.experiment.model_fields_set
        rate = self.defect_rate(case)
        # Two arms look for a gain of the defect's rate, unless `min_effect` overrides it. A case's
        # `min_effect` always does, and the scenario's overrides only the scenario's `defect_rate`.
        is_overridden = own or (set_at_the_top and not case.defect_rate)
        if rate and (len(self.arms) == 1 or not is_overridden):
            return rate
        if own or not as_dataset:
            return own
        return float(getattr(self.experiment, key)) if set_at_the_top else DATASET_EFFECT

    def defect_rate(self, case: Case) -> float | None:
        """How rare a case's defect may be. The scenario's own rate is only for its targets."""
        if case.kind == "compare" or case.metric:
            return None
        return case.defect_rate or (self.experiment.defect_rate if case.kind == "target" else None)

    def as_guard(self, case: Case) -> Case:
        """The case as a regression case, which looks as hard for its defect as before."""
        return replace(case, kind="regression", defect_rate=self.defect_rate(case))

    def only(self, names: Collection[str]) -> "Scenario":
        """Just the cases with these names; all of them if there are no names."""
        if not names:
            return self
        held_back = {case.name for case in self.cases if case.held_back}
        every = (name for case in self.cases for name in (case.group, case.name))
        valid = dict.fromkeys(name for name in every if name and name not in held_back)
        if any(name not in valid for name in names):
            by_alias = {case.alias: case.name for case in self.cases}
            names = [name if name in valid else by_alias.get(name, name) for name in names]
        for name in names:
            if name in held_back:
                raise self.error(f"`{name}` is a held-back row. Choose one that is shown.")
            if name not in valid:
                hint = suggest(name, valid, "cases")
                raise InputError(f"{shown(self.file)} has no case `{name}`. {hint}", file=self.file)
        wanted = set(names)
        chosen = tuple(
            # A row that is named by itself is tested by itself.
            case if case.group in wanted else replace(case, in_dataset=False)
            for case in self.cases
            if wanted & {case.name, case.group}
        )
        kept = {case.verdict_name for case in chosen}
        dropped = tuple(name for name in self.inputs_of if name not in kept)
        return replace(self, cases=chosen, left_out=self.left_out + dropped)

    @property
    def checkout(self) -> Path | None:
        """The repository, if the arms are the two sides of a change to it."""
        return next(iter(self.copies.values()), None)

    def in_checkout(self, path: Path) -> Path:
        moved = (to / path.relative_to(at) for at, to in self.copies.items() if at in path.parents)
        return next(moved, path)

    def name_of(self, path: Path) -> str:
        """A file's path from the investigation's folder. A gate's copy goes by its original's."""
        return name_within(self.root, self.in_checkout(path))

    @contextmanager
    def blaming(self, case: Case, grader: GraderSpec | None = None) -> Iterator[None]:
        """Turns a TemplateError into an error that names the file, the case and any grader."""
        try:
            yield
        except TemplateError as error:
            where = (
                f"case `{case.name}`, grader `{grader.label}`" if grader else f"case `{case.name}`"
            )
            raise self.error(f"{where}: {case.without_held_back(str(error))}") from None

    def error(self, message: str, next_step: NextStep | None = None) -> InputError:
        return InputError(
            f"{shown(self.file)}: {self.with_own_paths(message)}", next_step, file=self.file
        )

    def with_own_paths(self, message: str) -> str:
        """The message with the checkout's paths in place of those in a gate's copies."""
        for copy, checkout in self.copies.items():
            if copy != checkout:
                own = f"{shown(checkout)}/".removeprefix("./")
                message = message.replace(f"{shown(copy)}/", own).replace(f"{copy}/", own)
        return message


def alias_of(group: str, name: str) -> str:
    """A name for a row that tells nothing of its text, such as "triage/row-3fa2b1c4"."""
    return f"{group}{ALIAS_MARK}{digest(name)[:8]}"


def join_prompts(parts: list[str]) -> str:
    return "\n\n".join(part.strip("\n") for part in parts)
