"""Checks a request against the types that the official SDK declares for it."""

from collections.abc import Iterable
from types import UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict


def check_responses_request(body):
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

    assert _fits(body, ResponseCreateParamsStreaming), body


def _fits(value, hint):
    """Stricter than pydantic, which passes over unknown keys and does not read an Iterable."""
    origin, arguments = get_origin(hint), get_args(hint)
    if is_typeddict(hint):
        return isinstance(value, dict) and _fits_table(value, hint)
    if origin in (Union, UnionType):
        return any(_fits(value, each) for each in arguments)
    if origin is Literal:
        return value in arguments
    if origin is Annotated or "Required" in str(origin):
        return _fits(value, arguments[0])
    if origin in (list, Iterable):
        return isinstance(value, list) and all(_fits(each, arguments[0]) for each in value)
    kind = origin or hint
    return isinstance(kind, type) and isinstance(value, (int, float) if kind is float else kind)


def _fits_table(table, hint):
    hints = get_type_hints(hint, include_extras=True)
    required = {key for key, each in hints.items() if "Required" in str(get_origin(each))}
    if not required <= table.keys() <= hints.keys():
        return False
    return all(_fits(value, hints[key]) for key, value in table.items())
