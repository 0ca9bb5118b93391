"""A recording: a file of a run's steps, which can be committed and replayed."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from workbench.common import limits
from workbench.common.errors import InputError
from workbench.common.text import shown
from workbench.common.validation import Strict, checked, one_of, refuse_newer
from workbench.steps.repeats import EarlierValues
from workbench.steps.step import Step
from workbench.wire.embeddings import EMBEDDINGS
from workbench.wire.model import Json, ToolCall
from workbench.wire.table import DIALECTS, TURNS, USUAL_API

FORMAT = 1
SUFFIX = ".steps.json"


class _RecordedCall(Strict):
    name: str
    arguments: Any = {}
    id: str = ""


class _Repeat(Strict):
    """A key of a request that starts as it did in an earlier step."""

    step: int
    # How many items of a list come from there. Without it, the whole value does.
    first: Annotated[int, Field(ge=0)] | None = None


class _Embedding(Strict):
    after_step: Annotated[int, Field(ge=0)]
    request: Json
    response: Json
    model: str | None = None


class _Step(Strict):
    api: Annotated[str, one_of([*DIALECTS, TURNS])] = USUAL_API
    repeats: dict[str, _Repeat] = {}
    request: Json = {}
    reply: str = ""
    tool_calls: list[_RecordedCall] = []
    thinking: str = ""
    model: str | None = None
    cut: bool = False
    refused: bool = False
    error: str | None = None
    response: Json | None = None
    embeddings: list[_Embedding] = []


class _Recording(Strict):
    format: Literal[1] = 1
    steps: Annotated[list[_Step], Field(max_length=limits.STEPS)]


def recording_text(steps: Sequence[Step]) -> str:
    """The steps as a file. What a request repeats of an earlier one is not written again."""
    earlier = defaultdict[str, EarlierValues](EarlierValues)
    written = [_written(number, step, earlier) for number, step in enumerate(steps, 1)]
    listed = [each.model_dump(exclude_defaults=True) for each in written]
    return json.dumps({"format": FORMAT, "steps": listed}, ensure_ascii=False, indent=1) + "\n"


def read_recording(text: str, file: Path) -> tuple[Step, ...]:
    """Reads the steps in a recording's file. Raises InputError."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _not_a_recording(file, f"it is not JSON ({error})") from None
    if not (isinstance(data, dict) and "steps" in data):
        raise _not_a_recording(file, "it has no `steps`")
    refuse_newer(data, FORMAT, file)
    steps: list[Step] = []
    for number, each in enumerate(checked(_Recording, data, file).steps, 1):
        values = dict(each)
        del values["repeats"]
        values["request"] = _whole_request(each, steps, file)
        values["tool_calls"] = tuple(ToolCall(**dict(call)) for call in each.tool_calls)
        values["embeddings"] = tuple(map(_read_embedding, each.embeddings))
        steps.append(Step(number, **values, seconds=0.0))
    return tuple(steps)


def _written(number: int, step: Step, earlier: defaultdict[str, EarlierValues]) -> _Step:
    request, repeats = dict(step.request), {}
    for key, value in step.request.items():
        if found := earlier[key].add(number, value):
            source, first = found
            repeats[key] = _Repeat(step=source, first=first)
            if first:
                request[key] = value[first:]
            else:
                del request[key]
    own = {key: getattr(step, key) for key in _Step.model_fields if hasattr(step, key)}
    calls = [_RecordedCall(**vars(call)) for call in step.tool_calls]
    error = step.error or (None if step.is_whole else "It did not end.")
    own |= {"request": request, "repeats": repeats, "tool_calls": calls, "error": error}
    own["embeddings"] = [
        _Embedding(after_step=x.number, request=x.request, response=x.response, model=x.model)
        for x in step.embeddings
        if x.is_whole and x.response
    ]
    return _Step(**own)


def _read_embedding(written: _Embedding) -> Step:
    step = Step(written.after_step, EMBEDDINGS.name, written.request, seconds=0.0)
    return replace(step, response=written.response, model=written.model)


def _whole_request(step: _Step, earlier: Sequence[Step], file: Path) -> Json:
    request = dict(step.request)
    for key, repeat in step.repeats.items():
        source = earlier[repeat.step - 1].request if 0 < repeat.step <= len(earlier) else {}
        value, rest = source.get(key), request.get(key, [])
        if repeat.first is None and key in source:
            request[key] = value
        elif isinstance(value, list) and isinstance(rest, list):
            request[key] = value[: repeat.first] + rest
        else:
            problem = f"step {len(earlier) + 1} repeats a `{key}` that step {repeat.step} lacks"
            raise _not_a_recording(file, problem)
    return request


def _not_a_recording(file: Path, cause: str) -> InputError:
    return InputError(
        f"{shown(file)} is not a recording: {cause}. Make one from a stored run, with "
        "`workbench capture --run`.",
        file=file,
    )
