"""The JSON Schema of a scenario file, for editors."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import CoreSchema, core_schema

from workbench.scenario.runner_table import RUNNERS
from workbench.scenario.schema import scenario_file_model


class _ForToml(GenerateJsonSchema):
    """TOML has no null, and a key's name needs no title."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return {key: x for key, x in super().default_schema(schema).items() if x is not None}

    def field_title_should_be_set(self, schema: CoreSchema | Any) -> bool:
        return False


def scenario_schema() -> dict[str, Any]:
    schema = scenario_file_model(RUNNERS).model_json_schema(schema_generator=_ForToml)
    return {"$schema": _ForToml.schema_dialect, **schema, "title": "Workbench scenario"}
