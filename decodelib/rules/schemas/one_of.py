"""oneOf asks that exactly one option fits. We can promise that only if they exclude each other."""

from decodelib.rules.schemas.cases import Case, Cases

DEPTH = 3  # how far into nested objects to look for a difference


def check_one_of(case: Case, cases: Cases) -> None:
    """Refuse a case whose values might fit a second option, besides the one that it came from."""
    for options in case.each("oneOf"):
        types = case.types_meant()
        fitting = [
            option
            for option in options
            if any(may_overlap(case, types, other, cases) for other in cases.of_one(option))
        ]
        if len(fitting) > 1:
            raise ValueError(
                'The schema is unsupported: one value might fit two options of a "oneOf". Write '
                '"anyOf" if that does no harm. Or give each option its own "type", or a required '
                'key with its own "const".'
            )


def may_overlap(case: Case, types: set[str], other: Case, cases: Cases, depth: int = DEPTH) -> bool:
    """False only if no value of `case` with one of these types can fit `other`."""
    ours, theirs = case.values(), other.values()
    if ours is not None and theirs is not None and not any(value in theirs for value in ours):
        return False
    common = types & other.types()
    if common != {"object"} or depth == 0:
        return bool(common)
    for key in {*case.names_in("required"), *other.names_in("required")}:
        these, those = cases.of_all(case.for_key(key)), cases.of_all(other.for_key(key))
        cases.spend(len(these) * len(those))
        if not any(may_overlap(a, a.types(), b, cases, depth - 1) for a in these for b in those):
            return False
    return True
