"""The words of JSON Schema, sorted by what we do with them."""

from collections.abc import Iterator
from typing import Any

Part = dict[str, Any]
Schema = Part | bool  # true allows any value, and false none

TYPES = ("string", "integer", "number", "boolean", "null", "array", "object")

# The type of value that each keyword speaks of.
TYPE_OF_KEYWORD = {
    **dict.fromkeys(["minLength", "maxLength", "pattern", "format"], "string"),
    **dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], "number"),
    "multipleOf": "number",
    **dict.fromkeys(["items", "prefixItems", "additionalItems", "minItems", "maxItems"], "array"),
    **dict.fromkeys(["properties", "patternProperties", "additionalProperties"], "object"),
    **dict.fromkeys(["required", "minProperties", "maxProperties"], "object"),
}
ENFORCED = {*TYPE_OF_KEYWORD, "type", "const", "enum", "allOf", "anyOf", "oneOf", "$ref"}
UNSUPPORTED = {
    *("not", "if", "then", "else", "uniqueItems", "contains", "minContains", "maxContains"),
    *("propertyNames", "dependencies", "dependentRequired", "dependentSchemas"),
    *("unevaluatedItems", "unevaluatedProperties", "$dynamicRef", "$recursiveRef"),
}
ANNOTATIONS = {
    *("title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"),
    *("contentEncoding", "contentMediaType", "contentSchema", "$comment", "$schema", "$vocabulary"),
    *("$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$defs", "definitions"),
    *("discriminator", "example", "externalDocs", "nullable", "xml"),  # from OpenAPI
}
KEYWORDS = ENFORCED | UNSUPPORTED | ANNOTATIONS

# The keywords whose values are schemas.
HOLD_ONE = ("items", "additionalItems", "additionalProperties")
HOLD_A_LIST = ("allOf", "anyOf", "oneOf", "prefixItems")
HOLD_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")


def subschemas(schema: Part) -> Iterator[tuple[str, Any]]:
    """The schemas directly inside this one, each with the path to it."""
    for keyword, value in schema.items():
        if keyword in HOLD_BY_NAME:
            yield from ((f"{keyword}/{name}", inner) for name, inner in value.items())
        elif keyword in HOLD_A_LIST or (keyword == "items" and isinstance(value, list)):
            yield from ((f"{keyword}/{index}", inner) for index, inner in enumerate(value))
        elif keyword in HOLD_ONE:
            yield keyword, value


def type_names(schema: Part) -> list[Any]:
    names = schema.get("type", list(TYPES))
    return names if isinstance(names, list) else [names]


def type_of(value: Any) -> str:
    """JSON Schema's name for the type of a JSON value."""
    kinds = dict(zip((str, int, float, bool, type(None), list, dict), TYPES, strict=True))
    return kinds[type(value)]
