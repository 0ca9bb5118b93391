"""A user's JSON Schema, checked before anything is spent. It never fetches a `$ref`."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import regex
from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from workbench.common import limits
from workbench.common.errors import SetupError
from workbench.common.text import one_line, read_text, shown
from workbench.graders.json_text import NotJson, parse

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
        timed = validators.extend(draft, {"pattern": _timed_pattern})  # type: ignore[no-untyped-call]
        # With `$schema` left in, a reference to the root would go back to the untimed validator.
        rules = {key: value for key, value in schema.items() if key != "$schema"}
        self._validator = timed(rules, registry=Registry())

    def faults(self, value: Any, most: int) -> Iterator[tuple[str, str]]:
        """The rule that was broken, named alike for every element, and what was there."""
        for error in islice(self._validator.iter_errors(value), most):
            place = regex.sub(r"\[\d+\]", "[*]", error.json_path)
            yield one_line(f"{place} {error.validator}"), one_line(error.message)


def _follow_references(resource: Resource[Any], resolver: Any) -> None:
    rules = resource.contents if isinstance(resource.contents, dict) else {}
    for key in rules.keys() & {"$ref", "$dynamicRef"}:
        resolver.lookup(rules[key])
    for inner in resource.subresources():
        _follow_references(inner, resolver.in_subresource(inner))


def _timed_pattern(_: object, pattern: str, value: object, __: object) -> Iterator[ValidationError]:
    if isinstance(value, str) and not regex.search(pattern, value, timeout=limits.PATTERN_SECONDS):
        yield ValidationError(f"{one_line(value, 80)!r} does not match {pattern!r}")
