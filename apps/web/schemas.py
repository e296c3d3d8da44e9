"""JSON Schemas of models, with what pydantic leaves out: fields' docstrings, validators' rules."""

import ast
import inspect
from collections.abc import Iterable, Iterator
from itertools import pairwise

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema
from pydantic_core import core_schema

from ...contracts.base import Json

_SCHEMAS = "#/components/schemas/"


def ref(model: type[BaseModel]) -> Json:
    return {"$ref": _SCHEMAS + model.__name__}


def schemas(models: Iterable[type[BaseModel]]) -> Json:
    _, schema = models_json_schema(
        [(model, "validation") for model in dict.fromkeys(models)],
        ref_template=_SCHEMAS + "{model}",
        schema_generator=_Generator,
    )
    return schema["$defs"]


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> Json:
        made = super().model_schema(schema)
        for field, about in _docstrings(schema["cls"]):
            if field in made["properties"]:
                made["properties"][field].setdefault("description", about)
        return made

    def str_schema(self, schema: core_schema.StringSchema) -> Json:
        filled = schema.get("strip_whitespace") and schema.get("min_length")
        return super().str_schema(schema) | ({"pattern": r"\S"} if filled else {})


def _docstrings(model: type[BaseModel]) -> Iterator[tuple[str, str]]:
    """Pydantic can do this itself, but then at every import."""
    for base in model.__mro__[: model.__mro__.index(BaseModel)]:
        for pair in pairwise(ast.walk(ast.parse(inspect.getsource(base)))):
            match pair:
                case ast.AnnAssign(ast.Name(field)), ast.Expr(ast.Constant(str(about))):
                    yield field, " ".join(about.split())
                case _:
                    pass
