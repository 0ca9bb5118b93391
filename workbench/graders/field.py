"""Narrows what a grader sees, by its `extract_json` and `field`."""

from collections.abc import Mapping

from workbench.graders.json_answer import extract
from workbench.graders.json_text import NotJson, parse
from workbench.scenario.graders import GraderSpec
from workbench.scenario.keys.json_paths import filled_path, parse_path, select
from workbench.scenario.templates.filling import fill
from workbench.scenario.templates.values import as_json, as_text


def narrowed(spec: GraderSpec, text: str, values: Mapping[str, str]) -> str:
    """The part of the text that the grader sees. Raises NotJson, also for a missing field."""
    if spec.extract_json:
        text = extract(text)
    if not spec.field:
        return text
    path = filled_path(parse_path(spec.field), values)
    if not (found := select(parse(text, numbers_as_written=True), path)):
        raise NotJson(f"no `{fill(spec.field, values)}` in the JSON")
    value = found if None in path else found[0]
    part = as_json(value) if spec.wants_field_as_json else as_text(value)
    return part.encode(errors="replace").decode()  # JSON can spell half of a surrogate pair.
