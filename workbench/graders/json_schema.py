"""A user's JSON Schema, checked before anything is spent. It never fetches a `$ref`."""

import re
from collections.abc import Iterator
from functools import cache, partial
from itertools import islice, product
from pathlib import Path
from typing import Any

import regex
from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from workbench.common.errors import SetupError
from workbench.common.text import one_line, read_text, shown
from workbench.graders.base import GraderBroke
from workbench.graders.json_text import NotJson, parse
from workbench.graders.normal_form import normal_json

_Errors = Iterator[ValidationError]

_PATTERNS = FormatChecker(())
_PATTERNS.checks("regex", regex.error)(lambda x: not isinstance(x, str) or bool(regex.compile(x)))


class Schema:
    def __init__(self, source: Path | dict[str, Any]) -> None:
        name = shown(source) if isinstance(source, Path) else "`json_schema`"
        try:
            schema = parse(read_text(source)) if isinstance(source, Path) else source
            if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
                raise SetupError(f'{name} should be a schema, such as {{"type": "object"}}.')
            draft: Any = validators.validator_for(schema, Draft202012Validator)
            draft.check_schema(schema, format_checker=_PATTERNS)
            root = specification_with(draft.META_SCHEMA["$schema"]).create_resource(schema)
            _follow_references(root, Registry().resolver_with_root(root))
        except NotJson as error:
            raise SetupError(f"{name} is {error}. Mend it.") from None
        except RecursionError:
            raise SetupError(f"{name} is nested too deeply. Flatten it.") from None
        except SchemaError as error:
            cause = f"at {error.json_path}, {one_line(error.message)}"
            raise SetupError(f"{name} is not a valid schema: {cause}. Mend it.") from None
        except Unresolvable as error:
            raise SetupError(
                f"{name} refers to `{error.ref}`, which is not inside it. Nothing is fetched, so "
                "copy that schema under `$defs`."
            ) from None
        self._draft = draft
        # With `$schema` left in, a reference to the root would go back to the untimed validator.
        self._rules = normal_json({key: x for key, x in schema.items() if key != "$schema"})

    def faults(self, value: Any, most: int, seconds: float) -> Iterator[tuple[str, str]]:
        """Each rule that was broken, named alike for every element, and what was there."""
        validator = _with_our_patterns(self._draft, seconds)(self._rules, registry=Registry())
        for error in islice(validator.iter_errors(value), most):
            place = regex.sub(r"\[\d+\]", "[*]", error.json_path)
            yield one_line(f"{place} {error.validator}"), one_line(error.message)


def _follow_references(resource: Resource[Any], resolver: Any) -> None:
    rules = resource.contents if isinstance(resource.contents, dict) else {}
    for key in rules.keys() & {"$ref", "$dynamicRef"}:
        resolver.lookup(rules[key])
    for inner in resource.subresources():
        _follow_references(inner, resolver.in_subresource(inner))


@cache
def _with_our_patterns(draft: Any, seconds: float) -> Any:
    """The draft's validator on `regex`, since `re` has no Unicode classes and no time limit."""

    def matches(pattern: str, text: str) -> bool:
        return bool(regex.search(pattern, text, timeout=seconds, concurrent=False))

    def pattern(_: Any, pattern: str, value: Any, __: Any) -> _Errors:
        if isinstance(value, str) and not matches(pattern, value):
            yield ValidationError(f"{one_line(value, 80)!r} does not match {pattern!r}")

    def pattern_properties(validator: Any, schemas: Any, value: Any, _: Any) -> _Errors:
        for (pattern, schema), key in product(schemas.items(), _keys(value)):
            if matches(pattern, key):
                yield from validator.descend(value[key], schema, path=key, schema_path=pattern)

    def other_properties(
        keyword: str, validator: Any, rule: Any, value: Any, schema: Any
    ) -> _Errors:
        """Applies the draft's own rule, with the keys that match a pattern listed by name."""
        rest = dict(schema)
        patterns = rest.pop("patternProperties", {})
        matched = {key: True for key in _keys(value) if any(matches(x, key) for x in patterns)}
        rest["properties"] = matched | rest.get("properties", {})
        try:
            yield from draft.VALIDATORS[keyword](validator, rule, value, rest)
        except re.error as error:
            raise GraderBroke(
                f"`{keyword}` cannot follow a `$ref` or `allOf` to the pattern "
                f"{error.pattern!r}. Put that `patternProperties` beside it."
            ) from None

    keywords: dict[str, Any] = {"pattern": pattern, "patternProperties": pattern_properties}
    for keyword in draft.VALIDATORS.keys() & {"additionalProperties", "unevaluatedProperties"}:
        keywords[keyword] = partial(other_properties, keyword)
    return validators.extend(draft, keywords)  # type: ignore[no-untyped-call]


def _keys(value: Any) -> list[str]:
    return list(value) if isinstance(value, dict) else []
