"""Multiply out allOf, anyOf, oneOf and $ref, to see all that is asked of one value at once.

`A and (B or C)` has the cases `A and B` and `A and C`. Only with a whole case in view can we tell
which keys an object has.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from decodelib.rules.patterns.translate import named
from decodelib.rules.schemas.keywords import (
    TYPE_OF_KEYWORD,
    TYPES,
    Part,
    Schema,
    type_names,
    type_of,
)
from decodelib.rules.schemas.references import References

MAX_WORK = 100_000  # cases and their parts, over a whole schema


@dataclass(frozen=True)
class Case:
    """Schemas that all hold for one value. Their allOf, anyOf, oneOf and $ref are dealt with."""

    parts: tuple[Part, ...] = ()

    def each(self, keyword: str) -> list[Any]:
        return [part[keyword] for part in self.parts if keyword in part]

    def names_in(self, keyword: str) -> list[str]:
        return list(dict.fromkeys(name for names in self.each(keyword) for name in names))

    def values(self) -> list[Any] | None:
        """A list that the value must come from, if there is one."""
        lists = [[value] for value in self.each("const")] + self.each("enum")
        return min(lists, key=len, default=None)

    def types(self) -> set[str]:
        """The types that the value may have."""
        lists = [type_names(part) for part in self.parts]
        if (values := self.values()) is not None:
            lists.append([type_of(value) for value in values])
        return set(TYPES).intersection(*map(with_integers, lists))

    def types_meant(self) -> set[str]:
        """Whoever lists properties and forgets "type" wants an object, though 7 is valid too."""
        spoken_of = [kind for keyword, kind in TYPE_OF_KEYWORD.items() if self.each(keyword)]
        if self.each("type") or self.values() is not None or not spoken_of:
            return self.types()
        return with_integers(spoken_of)

    def for_key(self, key: str) -> list[Schema]:
        """The schemas that hold for the value under one key of an object."""
        schemas = []
        for part in self.parts:
            own = [part["properties"][key]] if key in part.get("properties", {}) else []
            patterns = part.get("patternProperties", {})
            own += [schema for pattern, schema in patterns.items() if covers(pattern, key)]
            schemas += own or [part.get("additionalProperties", True)]
        return schemas

    def for_items(self) -> tuple[list[list[Schema]], list[Schema]]:
        """The schemas that hold for each of an array's first few items, and for all the others."""
        layouts = [array_layout(part) for part in self.parts]
        count = max((len(first) for first, _ in layouts), default=0)
        firsts = [
            [first[index] if index < len(first) else rest for first, rest in layouts]
            for index in range(count)
        ]
        return firsts, [rest for _, rest in layouts]


def covers(pattern: str, key: str) -> bool:
    try:
        return re.search(pattern, key) is not None
    except (re.error, OverflowError) as error:
        raise ValueError(f"{named(pattern)} is invalid: {error}.") from None


def with_integers(types: list[str]) -> set[str]:
    return {*types, "integer"} if "number" in types else set(types)


def array_layout(part: Part) -> tuple[list[Schema], Schema]:
    if isinstance(part.get("items"), list):  # how drafts before 2020 write prefixItems
        return part["items"], part.get("additionalItems", True)
    return part.get("prefixItems", []), part.get("items", True)


class Cases:
    """Finds the cases of any piece of one schema."""

    def __init__(self, root: Schema) -> None:
        self.references, self.work = References(root), 0

    def of_all(self, schemas: Sequence[Schema], inside: tuple[int, ...] = ()) -> list[Case]:
        cases = [Case()]
        for schema in schemas:
            cases = self.both(cases, self.of_one(schema, inside))
        return cases

    def of_one(self, schema: Schema, inside: tuple[int, ...] = ()) -> list[Case]:
        if isinstance(schema, bool):
            return [Case()] if schema else []
        if id(schema) in inside:  # a circle of references, which never arrives at a value
            return []
        inside, itself = (*inside, id(schema)), [Case((schema,))]
        cases = [Case()] if "properties" in schema else itself
        for keyword, value in schema.items():  # keys are written in the order that they are met
            if keyword == "properties":
                cases = self.both(cases, itself)
            elif keyword == "$ref":
                cases = self.both(cases, self.of_one(self.references.target(schema), inside))
            elif keyword == "allOf":
                cases = self.both(cases, self.of_all(value, inside))
            elif keyword in ("anyOf", "oneOf"):
                options = [case for option in value for case in self.of_one(option, inside)]
                cases = self.both(cases, options)
        return cases

    def both(self, these: list[Case], those: list[Case]) -> list[Case]:
        self.spend(len(these) * len(those))
        cases = []
        for this in these:
            for that in those:
                self.spend(len(that.parts))
                parts = {id(part): part for part in this.parts + that.parts}
                cases.append(Case(tuple(parts.values())))
        return cases

    def spend(self, work: int) -> None:
        self.work += work
        if self.work > MAX_WORK:
            raise ValueError(
                "The schema is too complex: its anyOf, oneOf and allOf combine in too many ways."
            )
