"""Strict models for the tables in users' files, and errors that name the file, key and fix."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, GetPydanticSchema, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails, core_schema

from workbench.common import limits
from workbench.common.errors import InputError, suggest
from workbench.common.text import one_line, shown

_MOST_ERRORS = 8
_EXPECTED = {
    "list_type": "should be a list in [brackets], or a table headed in [[double brackets]]",
    "dict_type": "should be a table, such as { name = value }",
    "model_type": "should be a table, such as { name = value }",
    "is_instance_of": "should be a number, with no quotes or currency sign",
    "int_type": "should be a whole number, with no quotes",
    "string_type": "should be text, in quotes",
    "string_too_short": "should not be empty",
    "bool_type": "should be true or false, with no quotes",
}
_EXPECTED_IN_JSON = {
    **_EXPECTED,
    "list_type": "should be a list in [brackets]",
    **dict.fromkeys(("dict_type", "model_type"), 'should be an object, as in {"name": value}'),
}


def one_of(names: Iterable[str]) -> GetPydanticSchema:
    """Annotates a `str` that must be one of the names in a table."""
    return GetPydanticSchema(lambda *_: core_schema.literal_schema(list(names)))


class Strict(BaseModel):
    """A frozen model that refuses unknown keys and values of the wrong type."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)

    @classmethod
    def known_keys(cls) -> dict[str, FieldInfo]:
        """The keys that a file may give this table, as they are written there."""
        written = {field.alias or name: field for name, field in cls.model_fields.items()}
        return {key: field for key, field in written.items() if key != "folder"}


Model = TypeVar("Model", bound=Strict)


def checked(model: type[Model], data: Mapping[str, Any], file: Path) -> Model:
    """Validates a file's data as `model`, or raises an InputError that lists the mistakes.

    Paths in `data` are taken as relative to `file`.
    """
    if _nested_deeper_than(data, limits.NESTING):
        raise InputError(
            f"{shown(file)} is nested more than {limits.NESTING} deep. Flatten it.", file=file
        )
    try:
        return model.model_validate(data, context={"folder": file.parent})
    except ValidationError as failure:
        errors = sorted(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        expected = _EXPECTED_IN_JSON if file.suffix == ".json" else _EXPECTED
        lines = [
            f"{shown(file)}: {_explain(model, data, e, expected)}" for e in errors[:_MOST_ERRORS]
        ]
        if len(errors) > _MOST_ERRORS:
            lines.append(f"…and {len(errors) - _MOST_ERRORS} more.")
        raise InputError("\n".join(lines), file=file) from None


def refuse_newer(data: Mapping[str, Any], newest: int, file: Path) -> None:
    """Raises InputError if a newer Workbench wrote the file.

    Call it before `checked`, which would report the newer keys as mistakes.
    """
    if isinstance(data.get("format"), int) and data["format"] > newest:
        raise InputError(
            f"{shown(file)} has format {data['format']}, from a newer Workbench. Upgrade.",
            file=file,
        )


def _nested_deeper_than(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return not levels or any(_nested_deeper_than(each, levels - 1) for each in inner)


def _explain(model: type[Strict], data: Any, error: ErrorDetails, expected: dict[str, str]) -> str:
    """Words one of pydantic's errors as a sentence about the user's file."""
    location, kind = error["loc"], error["type"]
    if kind in ("extra_forbidden", "missing"):
        where = f" in {_place(data, location[:-1])}" if location[:-1] else ""
        if kind == "missing":
            return f"the key `{location[-1]}` is missing{where}. Add it."
        valid = _valid_keys(model, location[:-1])
        return f"unknown key `{location[-1]}`{where}. {suggest(str(location[-1]), valid, 'keys')}"
    cause = expected.get(kind) or error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    is_scalar = not isinstance(error["input"], dict | list)
    if is_scalar and kind not in ("value_error", "string_too_short"):
        cause += f", not `{one_line(str(error['input']), 60)}`"
    return f"{_place(data, location)}: {cause.rstrip('.')}.".removeprefix(": ")


def _place(data: Any, location: tuple[int | str, ...]) -> str:
    """Names a place in a file, such as `case "no-tells".graders[2].matches`, counting from 1."""
    place = ""
    for step in location:
        if isinstance(step, str):
            place += f".{step}"
            data = data.get(step) if isinstance(data, dict) else None
        elif isinstance(data, list):
            data = data[step]
            name = data.get("name") or data.get("id") if isinstance(data, dict) else None
            place += f' "{name}"' if name else f"[{step + 1}]"
    return f"`{place[1:]}`" if place else ""


def _valid_keys(model: type[Strict], location: tuple[int | str, ...]) -> list[str]:
    """The keys that the table at `location` may have."""
    for step in location:
        if field := model.known_keys().get(str(step)):
            model = next(_models_in(field.annotation), model)
    return list(model.known_keys())


def _models_in(annotation: Any) -> Iterator[type[Strict]]:
    """The models that a type mentions, such as Case in `list[Case] | None`."""
    if isinstance(annotation, type) and issubclass(annotation, Strict):
        yield annotation
    for inner in get_args(annotation):
        yield from _models_in(inner)
