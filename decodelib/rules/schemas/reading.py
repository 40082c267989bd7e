"""Read a student's schema, and catch its slips.

JSON Schema ignores a word that it does not know, so a slip would silently allow any JSON.
"""

import json
import os
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any, NoReturn

from decodelib.limits import MAX_PATTERN_CHARACTERS, check_count
from decodelib.rules.schemas.keywords import (
    HOLD_A_LIST,
    HOLD_BY_NAME,
    KEYWORDS,
    TYPES,
    Part,
    Schema,
    subschemas,
    type_names,
    type_of,
)

TYPE_MEANT = {
    **{name: name for name in TYPES},
    **{"str": "string", "text": "string", "int": "integer", "float": "number", "double": "number"},
    **{"bool": "boolean", "none": "null", "list": "array", "tuple": "array", "dict": "object"},
}
KEYWORD_MEANT = {
    **{keyword.lower(): keyword for keyword in sorted(KEYWORDS)},
    **{"min": "minimum", "ge": "minimum", "gt": "exclusiveMinimum", "regex": "pattern"},
    **{"max": "maximum", "le": "maximum", "lt": "exclusiveMaximum", "fields": "properties"},
    **{"choices": "enum", "options": "enum"},
}
COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
# For each keyword, the types that its value may have, and how to say so.
VALUES: dict[str, tuple[Collection[type], str]] = {
    **dict.fromkeys(COUNTS, ({int}, "a whole number, 0 or more")),
    **dict.fromkeys(("minimum", "maximum", "multipleOf"), ({int, float}, "a number")),
    **dict.fromkeys(("exclusiveMinimum", "exclusiveMaximum"), ({int, float, bool}, "a number")),
    **dict.fromkeys(("pattern", "format", "$ref", "$id", "$anchor"), ({str}, "a string")),
    **dict.fromkeys(HOLD_A_LIST, ({list}, "a list of schemas")),
    **dict.fromkeys(HOLD_BY_NAME, ({dict}, 'like {"name": {"type": "string"}}')),
    "enum": ({list}, "a list of values"),
    "required": ({list}, 'a list of keys, such as ["name"], next to "properties"'),
}


def read_schema(given: object) -> Schema:
    """A checked schema, made of plain JSON values, from a dict or from JSON text."""
    check_kind(given)
    try:
        text = given if isinstance(given, str) else json.dumps(given, default=refuse_object)
        check_count("The length of the schema", len(text), 1, MAX_PATTERN_CHARACTERS)
        # Windows editors begin a file with a byte order mark.
        schema = json.loads(text.removeprefix("\ufeff"), parse_constant=refuse_object)
    except json.JSONDecodeError as error:
        rest = error.doc[error.pos : error.pos + 20]
        raise ValueError(
            f"The schema is invalid JSON at line {error.lineno}, column {error.colno}, "
            f"{f'near {rest!r}' if rest else 'where it ends'}: {error.msg}."
        ) from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"The schema is invalid: {error}") from None
    check_schema(schema, "#")
    return schema


def check_kind(given: object) -> None:
    kind = given if isinstance(given, type) else type(given)
    if hasattr(kind, "model_json_schema"):
        advice = f"pass {kind.__name__}.model_json_schema()"
    elif isinstance(given, os.PathLike):
        advice = 'pass path.read_text(encoding="utf-8")'
    elif not isinstance(given, dict | str | bool):
        advice = 'pass one such as {"type": "integer"}'
    else:
        return
    raise TypeError(f"JsonSchema takes a dict or JSON text, not {kind.__name__}: {advice}.")


def refuse_object(value: object) -> NoReturn:
    if hasattr(value, "model_json_schema") and isinstance(value, type):
        raise TypeError(f"it holds a class. Use {value.__name__}.model_json_schema().")
    if isinstance(value, type) and value.__name__ in TYPE_MEANT:
        meant = {"type": TYPE_MEANT[value.__name__]}
        raise TypeError(f"it holds Python's {value.__name__}, which JSON spells {shown(meant)}.")
    raise TypeError(f"JSON has no value such as {value!r:.80}.")


def check_schema(schema: Any, path: str) -> None:
    if isinstance(schema, bool):
        return
    if slip := next(filter(None, (find(schema) for find in SLIPS)), None):
        where = "" if path == "#" else f" at {shown(path)}"
        raise ValueError(f"The schema is invalid{where}: {slip}")
    for step, inner in subschemas(schema):
        if step == "properties/required" and isinstance(inner, list):
            raise ValueError('The schema is invalid: put "required" next to "properties".')
        check_schema(inner, f"{path}/{step}")


def not_a_schema(schema: Any) -> str | None:
    if isinstance(schema, dict):
        return None
    return f"{shown(schema)} is not a schema. Did you mean {shown(probably_meant(schema))}?"


def unknown_keyword(schema: Part) -> str | None:
    for word in unknown_words(schema):
        meant = keyword_meant(word, schema[word])
        if meant:
            advice = f'Did you mean "{meant}"?'
        elif is_list_of_fields(schema):
            advice = f"Did you mean {shown(probably_meant(schema))}?"
        else:
            advice = f"Remove it, or call it {shown('x-' + word)} to keep it as a note."
        return f"{shown(word)} is not a JSON Schema keyword. {advice}"
    return None


def fields_named_like_notes(schema: Part) -> str | None:
    """{"title": "string"} is legal, but nobody who writes it wants any JSON at all."""
    if is_list_of_fields(schema) and not unknown_words(schema):
        return f"it allows any JSON. Did you mean {shown(probably_meant(schema))}?"
    return None


def unknown_type(schema: Part) -> str | None:
    for name in type_names(schema):
        if name not in TYPES:
            close = get_close_matches(str(name).lower(), TYPE_MEANT, n=1, cutoff=0.75)
            if isinstance(name, dict):
                advice = 'A key that is called "type" goes inside "properties".'
            elif close:
                advice = f'Did you mean "{TYPE_MEANT[close[0]]}"?'
            else:
                advice = f"The types are {', '.join(TYPES)}."
            return f"Invalid type {shown(name)}. {advice}"
    return None


def wrong_value(schema: Part) -> str | None:
    for keyword, (kinds, wanted) in VALUES.items():
        if keyword not in schema:
            continue
        value = schema[keyword]
        if (
            type(value) not in kinds
            or (keyword in COUNTS and value < 0)
            or (keyword == "required" and not all(isinstance(key, str) for key in value))
        ):
            return f'"{keyword}" must be {wanted}, not {shown(value)}.'
    return '"multipleOf" must be more than 0.' if schema.get("multipleOf", 1) <= 0 else None


def inexact_number(schema: Part) -> str | None:
    """The engine holds numbers as floats, so it would write a neighbour of a very large one."""
    for value in [schema.get("const"), *schema.get("enum", [])]:
        if isinstance(value, int) and abs(value) > 2**53:
            return f"{shown(value)} is too large to write exactly. Make it a string."
    return None


SLIPS = (
    not_a_schema,
    unknown_keyword,
    fields_named_like_notes,
    unknown_type,
    wrong_value,
    inexact_number,
)


def unknown_words(schema: Part) -> list[str]:
    return [word for word in schema if word not in KEYWORDS and not word.startswith("x-")]


def keyword_meant(word: str, value: Any) -> str | None:
    close = get_close_matches(word.lower().replace("_", ""), KEYWORD_MEANT, n=1, cutoff=0.75)
    meant = KEYWORD_MEANT[close[0]] if close else None
    # In {"item": "string"}, the word is the name of a field.
    return None if is_type_name(value) and meant != "type" else meant


def is_type_name(value: Any) -> bool:
    return isinstance(value, str) and value in TYPE_MEANT


def is_list_of_fields(schema: Part) -> bool:
    """Whether this looks like {"name": "string", "age": "integer"}, or like {"name": "Ada"}."""
    if unknown := unknown_words(schema):
        has_typed_field = any(is_type_name(schema[word]) for word in unknown)
        says_what_it_is = schema.get("type", "object") != "object" or "properties" in schema
        return has_typed_field or not says_what_it_is
    only_notes = bool(schema) and schema.keys() <= {"title", "description", "id"}
    return only_notes and all(note in TYPES or isinstance(note, dict) for note in schema.values())


def probably_meant(value: Any) -> Part:
    """The schema that a type's name, a list of fields or an example stands for."""
    if is_type_name(value):
        return {"type": TYPE_MEANT[value]}
    if isinstance(value, list) and value:
        return {"type": "array", "items": probably_meant(value[0])}
    if not isinstance(value, dict):
        return {"type": type_of(value)}
    if not is_list_of_fields(value):
        return value
    fields = {k: probably_meant(v) for k, v in value.items() if (k, v) != ("type", "object")}
    return {"type": "object", "properties": fields, "required": list(fields)}


def shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 400 else f"{text[:400]}..."
