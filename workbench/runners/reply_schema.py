"""Asks one of OpenAI's APIs to hold a reply to a JSON schema."""

from workbench.scenario.model import Request
from workbench.steps.step import Json


def schema_param(request: Request) -> Json:
    """The parameter for the request's `reply_schema`, as chat completions name it."""
    if not request.reply_schema:
        return {}
    shape = {"name": "reply", "strict": True, "schema": request.reply_schema}
    return {"response_format": {"type": "json_schema", "json_schema": shape}}
