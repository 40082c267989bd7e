import pytest

import decodelib as dl


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ("{", "invalid"),
        ({"type": "foo"}, "Invalid type"),
        ({"type": "array", "uniqueItems": True}, "uniqueItems"),
        ({"type": "array", "uniqueItems": True, "x-guidance": {"lenient": True}}, "uniqueItems"),
        ({"type": "integer", "minimum": 5, "maximum": 1}, "Unsatisfiable"),
        ({"$ref": "#"}, "no text can satisfy"),
        ({"enum": [object()]}, "invalid"),
        ({"const": "a" * 20_000}, "20,000"),
    ],
)
def test_a_bad_schema_is_refused_when_the_rule_is_made(tokenizer, schema, message):
    with pytest.raises(ValueError, match=message):
        dl.JsonSchema(tokenizer, schema)
