"""The OpenAPI description of a service, made from its model's columns."""

from typing import Any

from seuil.io.statuses import STATUSES
from seuil.messages import LANGUAGES
from seuil.version import __version__

Json = dict[str, Any]
_TYPES = {
    "number": (["number", "string", "null"], "A number."),
    "duration": (["number", "string", "null"], "Seconds, or a duration as text."),
    "date": (["string", "null"], "A date or a time, best in ISO 8601."),
    "category": (
        ["string", "number", "boolean", "null"],
        "A category. One that training did not have is named in `reason`.",
    ),
    "text": (["string", "null"], "A text."),
}


def openapi(model: Json, most_rows: int, most_bytes: int, has_token: bool) -> Json:
    """`model` is what `GET /model` gives."""
    body = {"application/json": {"schema": _one_or_list(_ref("Row"), most_rows), "example": model["example"]}}
    if model["documents"]:
        files = {"type": "array", "items": {"type": "string", "format": "binary"}, "maxItems": most_rows}
        body["multipart/form-data"] = {
            "schema": {"type": "object", "properties": {"file": files}, "required": ["file"]}
        }
    mixed = {"type": "array", "items": {"oneOf": [_ref("Answer"), _ref("Refusal")]}}
    refusals = {"400": "The request cannot be read.", "413": f"Over {most_bytes} bytes, or over {most_rows} rows."}
    refusals |= {"401": "The token is missing or wrong."} if has_token else {}
    predict = {
        "operationId": "predict",
        "summary": "Decide a row, or each of a list of rows.",
        "parameters": [
            _parameter("explain", {"type": "boolean"}, "Add the `explanation`, and three reasons."),
            _parameter("reasons", {"type": "integer", "minimum": 0}, "Add so many reasons for each decision."),
            _parameter("lang", {"enum": list(LANGUAGES)}, "The language of `reason` and of errors."),
        ],
        "requestBody": {"required": True, "content": body},
        "responses": {
            "200": _response("An answer, or a list of them.", _one_or_list(_ref("Answer"), most_rows)),
            "207": _response("Some rows of the list are refused, and the others are answered.", mixed),
            "422": _response(
                "The row is refused, or every row of the list is.", _one_or_list(_ref("Refusal"), most_rows)
            ),
            **{status: _response(text, _ref("Refusal")) for status, text in refusals.items()},
        },
    }
    health = {"operationId": "health", "security": [], "responses": {"200": _response("It is up.", {"type": "object"})}}
    about = {
        "operationId": "model",
        "responses": {"200": _response("What the model reads and gives.", {"type": "object"})},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "seuil", "version": __version__, "description": f"The model {model['digest']}."},
        "paths": {"/predict": {"post": predict}, "/health": {"get": health}, "/model": {"get": about}},
        "components": {
            "schemas": {"Row": _row(model), "Answer": _answer(model), "Refusal": _refusal()},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"token": []}] if has_token else [],
    }


def _row(model: Json) -> Json:
    properties = {}
    for column in model["columns"]:
        types, text = _TYPES[column["role"]]
        properties[column["name"]] = {"type": types, "description": text} | (
            {"examples": column["values"]} if column.get("values") else {}
        )
    required = [column["name"] for column in model["columns"] if column["required"]]
    return {"type": "object", "properties": properties, "required": required}


def _answer(model: Json) -> Json:
    decision: Json = {"enum": [*model["actions"], None]}
    if model["task"] == "multilabel":
        decision = {"type": ["array", "null"], "items": {"enum": model["classes"]}}
    properties = {
        "decision": decision,
        "status": {"enum": list(STATUSES)},
        "reason": {"type": ["string", "null"]},
        **{f"p_{name}": {"type": ["number", "null"], "minimum": 0, "maximum": 1} for name in model["classes"]},
        "digest": {"type": "string"},
    }
    return {"type": "object", "properties": properties, "required": list(properties)}


def _refusal() -> Json:
    fields = {
        "status": {"type": "integer"},
        "code": {"type": "string"},
        "message": {"type": "string"},
        "column": {"type": ["string", "null"]},
    }
    return {"type": "object", "properties": {"error": {"type": "object", "properties": fields}}, "required": ["error"]}


def _ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _one_or_list(schema: Json, most: int) -> Json:
    return {"oneOf": [schema, {"type": "array", "items": schema, "maxItems": most}]}


def _parameter(name: str, schema: Json, text: str) -> Json:
    return {"name": name, "in": "query", "schema": schema, "description": text}


def _response(text: str, schema: Json) -> Json:
    return {"description": text, "content": {"application/json": {"schema": schema}}}
