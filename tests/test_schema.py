import json
import re
from pathlib import Path
from typing import Annotated, Literal

import jsonschema
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field

import decodelib as dl
from tests.constrained import BYTES, END, can_write, random_texts
from tests.helpers import GREEDY

INTEGER, STRING = {"type": "integer"}, {"type": "string"}


class Person(BaseModel):
    name: str
    age: int


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]
    barks: bool


class Home(BaseModel):
    owner: Person = Field(description="Who pays")
    guests: list[Person] = []
    ages: dict[str, int] = {}
    friends: dict[str, Person] = {}
    pet: Annotated[Cat | Dog, Field(discriminator="kind")] | None = None
    stray: Cat | Dog | None = None
    place: tuple[int, Person] | None = None
    next_door: "Home | None" = None


def having(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def writes(rule, value):
    return can_write(rule, json.dumps(value, ensure_ascii=False))


def test_gpt2_finishes_a_pydantic_model_with_only_its_keys(lm):
    rules = [dl.JsonSchema(lm.tokenizer, Person.model_json_schema()), *GREEDY]
    trace = dl.generate(lm, "Marie Curie, as a JSON object:\n", rules, 40)
    assert trace.stop_reason == "eos" and list(json.loads(trace.text)) == ["name", "age"]


def test_nested_models_are_closed_and_dict_fields_are_not():
    rule = dl.JsonSchema(BYTES, Home.model_json_schema())
    ada, cat = {"name": "Ada", "age": 36}, {"kind": "cat", "lives": 9}
    for extra, expected in [({}, True), ({"barks": True}, False)]:
        person = ada | extra
        for fields in [
            extra,
            {"owner": person},
            {"guests": [ada, person]},
            {"ages": {"any": 1, "key": 2}, "friends": {"best": person}},
            {"pet": cat | extra},
            {"stray": cat | extra},
            {"place": [1, person]},
            {"next_door": {"owner": ada, "next_door": {"owner": person, "pet": None}}},
        ]:
            assert writes(rule, {"owner": ada} | fields) == expected, fields


A, AB, AZ = {"a": 1}, {"a": 1, "b": 2}, {"a": 1, "z": 2}
ABZ = {"a": 1, "b": 2, "z": 3}
HAS_A, HAS_B = having("a", a=INTEGER), having("b", b=INTEGER)
MEANINGS = {
    "no type": ({"properties": {"a": INTEGER}}, [A, {}], [AZ, 7, "a"]),
    "no type, items": ({"items": {"maxLength": 1}}, [["a"]], [7, [7], ["ab"]]),
    "no properties": ({"type": "object"}, [AZ, {}], [7]),
    "anything": ({"title": "Anything"}, [AZ, 7, [None]], []),
    "additional": (HAS_A | {"additionalProperties": True}, [A, AZ], [{}]),
    "additional schema": (HAS_A | {"additionalProperties": STRING}, [A | {"z": ""}], [AZ]),
    "key pattern": (HAS_A | {"patternProperties": {"^b": INTEGER}}, [AB], [AZ]),
    "key pattern, open": (
        {"patternProperties": {r"^\w$": INTEGER}, "additionalProperties": STRING},
        [{"é": 1, "--": ""}],
        [{"é": ""}],
    ),
    "minProperties": (HAS_A | {"minProperties": 2}, [AZ], [A]),
    "minProperties met": (HAS_A | {"minProperties": 1}, [A], [AZ]),
    "required, unlisted": (having("a", "b", a=INTEGER), [AB], [A, ABZ]),
    "allOf": ({"allOf": [HAS_A, HAS_B]}, [AB], [A, ABZ]),
    "allOf, nested": (
        {"allOf": [having("x", x=HAS_A), having(x=HAS_B)]},
        [{"x": AB}],
        [{"x": A}, {"x": ABZ}],
    ),
    "allOf, items": ({"allOf": [{"items": HAS_A}, {"items": HAS_B}]}, [[AB]], [[ABZ]]),
    "allOf, closed part": (
        {"allOf": [HAS_A | {"additionalProperties": False}, having(b=INTEGER)]},
        [A],
        [AB],
    ),
    "anyOf": ({"anyOf": [HAS_A, HAS_B]}, [A, {"b": 2}], [AB]),
    "anyOf, siblings": (HAS_A | {"anyOf": [HAS_B, having("z", z=INTEGER)]}, [AB, AZ], [A, ABZ]),
    "$ref, siblings": ({"$ref": "#/$defs/a", **HAS_B, "$defs": {"a": HAS_A}}, [AB], [A, ABZ]),
    "$ref, recursive siblings": (
        having(next={"$ref": "#", **HAS_A}),
        [{"next": A}, {"next": {"next": A, "a": 1}}],
        [A, {"next": AZ}],
    ),
    "$ref, by name": (
        {
            "$id": "https://example.com/root",
            "prefixItems": [{"$ref": "#a"}, {"$ref": "b"}, {"$ref": "#/$defs/c~1d%20e"}],
            "$defs": {"a": HAS_A | {"$anchor": "a"}, "b": INTEGER | {"$id": "b"}, "c/d e": STRING},
        },
        [[A, 1, ""]],
        [[AZ], [A, ""], [A, 1, 1]],
    ),
    "const": (having(x=HAS_A) | {"const": {"x": AB, "y": 1}}, [{"x": AB, "y": 1}], [{"x": A}]),
    "oneOf": ({"oneOf": [INTEGER, STRING, HAS_A]}, [1, "", A], [None, AZ]),
    "old tuples": ({"items": [HAS_A], "additionalItems": False}, [[A]], [[AZ], [A, A]]),
    "keys named like keywords": (
        having("type", type=STRING, properties=having(required=INTEGER), maxlength=INTEGER),
        [{"type": "", "properties": {"required": 1}, "maxlength": 1}],
        [{"type": 1}],
    ),
    "annotations": (
        INTEGER | {"title": "string", "default": {"a": "str"}, "examples": [A], "x-note": A},
        [1],
        [""],
    ),
    "digits": (STRING | {"pattern": r"^\d{2}$"}, ["12"], ["౧౨", "123", "12\n"]),
    "not digits": (STRING | {"pattern": r"^\D\W$"}, ['a"'], ["౧-", "aé"]),
    "pattern, anywhere": (STRING | {"pattern": r"\d|^a|b$"}, ["x1x", "ax", "xb"], ["xa", "bx"]),
    "pattern, JavaScript's": (STRING | {"pattern": r"^(?<x>\p{L})\d$"}, ["é1"], ["11", "é౧"]),
    "pattern, Python's": (STRING | {"pattern": r"(?i)\A{a{,2}}\Z"}, ["{aA}"], ["{aaa}"]),
}


@pytest.mark.parametrize("name", MEANINGS)
def test_a_schema_writes_what_it_lists_or_asks_for(name):
    schema, written, not_written = MEANINGS[name]
    rule = dl.JsonSchema(BYTES, schema)
    assert [value for value in written + not_written if writes(rule, value)] == written


def test_a_repeated_key_does_not_count_towards_min_properties():
    rule = dl.JsonSchema(BYTES, {"type": "object", "minProperties": 2})
    assert can_write(rule, r'{"a": {"a": "a", "b": ["a", "a"]}, "a\"": "\\", "b": "{,"}')
    assert not can_write(rule, '{"a": 1, "a": 2}')
    assert not can_write(rule, r'{"\n": [{"b": 1}], "\u000a": 2}')


def test_a_token_that_finishes_a_repeated_key_and_runs_on_is_removed(tokenizer):
    rule = dl.JsonSchema(tokenizer, {"type": "object", "minProperties": 2})
    [closing] = tokenizer.encode('":')
    for text, is_new in [('{"a": 1, "a', False), ('{"a": 1, "b', True)]:
        logits = rule(torch.zeros(50257), dl.History([0], tokenizer.encode(text)))
        assert logits[closing].isfinite() == is_new


KEYS = st.sampled_from(["a", "b", "type", "é1"])
PATTERNS = st.sampled_from([r"^\d{2}$", r"\d", r"^\D\W?$", r"^[^\s]\w$", "^a|b$", r"^\S\s$", "^.$"])
SCALARS = st.one_of(
    st.sampled_from([True, INTEGER, {"type": ["null", "boolean"]}, {"$ref": "#/$defs/shared"}]),
    st.sampled_from([{"const": 1}, {"const": A}, {"enum": [1.0, "a", AB, None]}]),
    st.fixed_dictionaries(
        {"type": st.sampled_from(["integer", "number"])},
        optional={"minimum": st.integers(-3, 3), "exclusiveMaximum": st.integers(4, 20)},
    ),
    st.fixed_dictionaries(
        {"maxLength": st.integers(2, 4)}, optional={"type": st.just("string"), "pattern": PATTERNS}
    ),
)


def compounds(inner):
    several = st.lists(inner, min_size=1, max_size=2)
    objects = st.fixed_dictionaries(
        {"properties": st.dictionaries(KEYS, inner, max_size=2)},
        optional={
            "type": st.just("object"),
            "required": st.lists(KEYS, max_size=2, unique=True),
            "additionalProperties": st.booleans() | inner,
            "patternProperties": st.dictionaries(PATTERNS, inner, max_size=1),
        },
    )
    arrays = st.fixed_dictionaries(
        {"items": inner, "maxItems": st.just(2)},
        optional={"type": st.just("array"), "prefixItems": several, "minItems": st.just(1)},
    )
    combined = st.dictionaries(
        st.sampled_from(["allOf", "anyOf", "oneOf"]),
        st.lists(inner | objects, min_size=1, max_size=2),
        min_size=1,
        max_size=1,
    )
    return objects | arrays | combined | st.builds(dict.__or__, objects, combined)


SCHEMAS = st.builds(
    dict.__or__,
    compounds(st.recursive(SCALARS, compounds, max_leaves=4)),
    st.just({"$defs": {"shared": having(b=INTEGER, a={"$ref": "#/$defs/shared"})}}),
)


@settings(max_examples=200)
@given(SCHEMAS)
def test_whatever_is_written_validates_under_the_original_schema(schema):
    try:
        rule = dl.JsonSchema(BYTES, schema)
    except ValueError as error:
        assert re.search('impossible|"oneOf"|patternProperties', str(error))
    else:
        for text in random_texts(rule, 4, 60, favourites=b'""{}],1ab'):
            jsonschema.Draft202012Validator(schema).validate(json.loads(text))


@given(st.lists(st.dictionaries(KEYS, st.dictionaries(KEYS, st.just(1))), min_size=1, max_size=3))
def test_closing_leaves_room_for_the_keys_that_any_part_requires(examples):
    def schema_of(value):
        if value == 1:
            return INTEGER
        return having(*value, **{key: schema_of(inner) for key, inner in value.items()})

    first, *others = map(schema_of, examples)
    schema = first | {"anyOf": [{"$ref": "#/$defs/rest"}], "$defs": {"rest": {"allOf": others}}}
    whole = {}
    for example in examples:
        for key, inner in example.items():
            whole[key] = whole.get(key, {}) | inner
    assert writes(dl.JsonSchema(BYTES, schema), whole)


FIELDS = having("name", "age", name=STRING, age=INTEGER)


@pytest.mark.parametrize(
    ("schema", "meant"),
    [
        ({"name": "string", "age": "integer"}, FIELDS),
        ({"name": "str", "age": "int"}, FIELDS),
        ({"name": "Ada", "age": 36}, FIELDS),
        ({"name": STRING, "age": INTEGER}, FIELDS),
        ({"type": "object", "name": STRING, "age": INTEGER}, FIELDS),
        ({"type": "array", "items": {"name": "string", "age": "integer"}}, FIELDS),
        ({"title": "string", "id": "integer"}, having("title", "id", title=STRING, id=INTEGER)),
        ({"type": "string", "item": "string"}, having("type", "item", type=STRING, item=STRING)),
        ({"description": STRING}, having("description", description=STRING)),
        ({"tags": ["string"]}, having("tags", tags={"type": "array", "items": STRING})),
        (having(name="string"), STRING),
        (STRING | {"maxlength": 3}, "maxLength"),
        ({"anyOf": [having(a={"items": {"min_length": 3}})]}, "minLength"),
        ({"$defs": {"a": {"propertes": {}}}}, "properties"),
        (INTEGER | {"max": 3}, "maximum"),
        ({"Type": "string"}, "type"),
        ({"type": "str"}, "string"),
        (having(a={"type": ["null", "interger"]}), "integer"),
    ],
)
def test_a_slip_is_refused_with_what_was_probably_meant(schema, meant):
    with pytest.raises(ValueError, match=re.escape(f"Did you mean {json.dumps(meant)}?")):
        dl.JsonSchema(BYTES, schema)


def nested(depth):
    return {"items": nested(depth - 1)} if depth else INTEGER


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ("{", "invalid"),
        ("{\r\n'type': 'string'}", "line 2, column 1.*double quotes"),
        ({"type": "foo"}, "Invalid type"),
        (having(a=having(b={"typ": "string"})), 'at "#/properties/a/properties/b"'),
        (STRING | {"unit": "kg"}, '"x-unit"'),
        (having(a=STRING | {"required": True}), "list of keys"),
        (having(a=STRING, required=["a"]), 'put "required" next to "properties"'),
        (STRING | {"maxLength": "3"}, "whole number"),
        ({"name": str}, '{"type": "string"}'),
        ({"items": Person}, r"Person.model_json_schema\(\)"),
        ({"type": "array", "uniqueItems": True}, "uniqueItems"),
        ({"type": "array", "uniqueItems": True, "x-guidance": {"lenient": True}}, "uniqueItems"),
        ({"oneOf": [INTEGER, {"type": "number"}]}, 'Write "anyOf"'),
        ({"oneOf": [HAS_A, having(b=INTEGER)]}, 'Write "anyOf"'),
        (STRING | {"format": "colour"}, 'unknown "format"'),
        (STRING | {"pattern": r"(\d)\1"}, r"'\(\\d\)\\1' .* backreferences"),
        (STRING | {"pattern": r"^\d{3}$", "maxLength": 2}, "no string fits"),
        (STRING | {"pattern": "(a"}, "invalid: missing"),
        (HAS_A | {"patternProperties": {"(a": True}}, "invalid: missing"),
        (having("a") | {"patternProperties": {"a": {"$ref": "#"}}}, 'recursive "[$]ref"'),
        ({"enum": [2**53 + 1]}, "too large"),
        ({"patternProperties": {r"\D": True, "a": True}}, "two of its patternProperties"),
        (having(a=INTEGER, b=INTEGER) | {"minProperties": 2}, '"required"'),
        ({"type": "integer", "minimum": 5, "maximum": 1}, "Unsatisfiable"),
        ({"$ref": "#"}, "no text can satisfy"),
        ({"$ref": "#/$defs/Missing"}, "points to nothing"),
        ({"$ref": "person.json"}, "points to nothing"),
        ({"enum": [object()]}, "invalid"),
        ({"maximum": float("inf")}, "invalid"),
        ({"const": "a" * 20_000}, "20,000"),
        ({"allOf": [{"anyOf": [{"minimum": n}, {"maximum": n}]} for n in range(40)]}, "complex"),
        (nested(200), "nests too deeply"),
        (nested(600), "nests too deeply"),
    ],
)
def test_a_bad_schema_is_refused_in_one_line_of_our_own(tokenizer, schema, message):
    with pytest.raises(ValueError, match=message) as error:
        dl.JsonSchema(tokenizer, schema)
    assert not re.search(r"\n|\\x|\\U|coerce|lenient|guidance", str(error.value))


def test_the_wrong_kind_of_argument_is_told_what_to_pass(lm):
    for tokenizer, schema, advice in [
        (lm, INTEGER, "JsonSchema(lm.tokenizer"),
        (BYTES, Person, "Person.model_json_schema()"),
        (BYTES, Person(name="Ada", age=36), "Person.model_json_schema()"),
        (BYTES, Path("person.json"), "read_text"),
    ]:
        with pytest.raises(TypeError, match=re.escape(advice)):
            dl.JsonSchema(tokenizer, schema)


def test_a_schema_saved_on_windows_works():
    text = "\ufeff" + json.dumps(HAS_A, indent=2).replace("\n", "\r\n") + "\r\n"
    rule = dl.JsonSchema(BYTES, text)
    assert writes(rule, A) and not writes(rule, AZ) and rule.schema == text


def test_the_schema_is_kept_as_it_was_given():
    schema = Person.model_json_schema()
    rule = dl.JsonSchema(BYTES, schema)
    assert schema == Person.model_json_schema()
    schema["properties"].clear()
    assert rule.schema == Person.model_json_schema()


def test_a_number_ends_where_the_model_wants_something_else():
    logits = torch.zeros(END + 1)
    logits[[ord(","), ord("7"), END]] = torch.tensor([9.0, 5.0, -9.0])
    assert dl.JsonSchema(BYTES, INTEGER)(logits, dl.History([0], b"1", (END,))).argmax() == END
