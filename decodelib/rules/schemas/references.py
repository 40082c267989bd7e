"""Find the schema that a "$ref" points to."""

from functools import reduce
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin

from decodelib.rules.schemas.keywords import Part, Schema, subschemas
from decodelib.rules.schemas.reading import check_schema, shown


class References:
    """An address is only ever a name for a piece of the schema: nothing is fetched."""

    def __init__(self, root: Schema) -> None:
        self.by_address: dict[str, Schema] = {"": root}
        self.base_of: dict[int, str] = {}  # the "$id" that each piece lies within, by its id()
        self.register(root, "")

    def register(self, schema: Schema, base: str) -> None:
        if isinstance(schema, bool):
            return
        if isinstance(name := schema.get("$id", schema.get("id")), str):
            address = joined(base, name).removesuffix("#")
            self.by_address.setdefault(address, schema)
            base = urldefrag(address).url
        if "$anchor" in schema:
            self.by_address[f"{base}#{schema['$anchor']}"] = schema
        self.base_of[id(schema)] = base
        for _, inner in subschemas(schema):
            self.register(inner, base)

    def target(self, schema: Part) -> Schema:
        address = joined(self.base_of[id(schema)], schema["$ref"]).removesuffix("#")
        base, pointer = urldefrag(address)
        try:
            if pointer.startswith("/"):
                target = reduce(step_into, unquote(pointer).split("/")[1:], self.by_address[base])
            else:
                target = self.by_address[address]
        except (LookupError, TypeError, ValueError):
            raise ValueError(
                f'The schema is invalid: the "$ref" {shown(schema["$ref"])} points to nothing in '
                'it. Put the definition under "$defs", and write "#/$defs/Name".'
            ) from None
        if id(target) not in self.base_of:  # it lies where no schema was expected
            check_schema(target, address)
            self.register(target, base)
        return target


def joined(base: str, name: str) -> str:
    return base + name if name.startswith("#") else urljoin(base, name)


def step_into(value: Any, step: str) -> Any:
    if isinstance(value, list):
        return value[int(step)]
    return value[step.replace("~1", "/").replace("~0", "~")]
