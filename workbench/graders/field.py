"""Narrows what a grader sees, by its `extract_json` and `field`."""

import json

from workbench.graders.json_text import NotJson, extract, parse
from workbench.scenario.graders import GraderSpec
from workbench.scenario.json_paths import parse_path, select


def narrowed(spec: GraderSpec, text: str) -> str:
    """Raises NotJson, also when the field is missing."""
    if spec.extract_json:
        text = extract(text)
    if not spec.field:
        return text
    path = parse_path(spec.field)
    if not (found := select(parse(text), path)):
        raise NotJson(f"no `{spec.field}` in the JSON")
    value = found if None in path else found[0]
    if not spec.wants_field_as_json and (value is None or isinstance(value, str)):
        return (value or "").encode(errors="replace").decode()
    return json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()
