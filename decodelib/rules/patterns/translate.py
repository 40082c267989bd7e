"""Write a pattern's tree out for the engine, with every character given by its code point."""

from decodelib.rules.patterns.anchors import check_anchors, has_anchor
from decodelib.rules.patterns.characters import SURROGATES, Narrowing, complement, written_out
from decodelib.rules.patterns.tree import (
    BadPattern,
    Characters,
    Either,
    Node,
    Repeat,
    Series,
    TreeReader,
)

ANYTHING = Repeat(Characters(complement((SURROGATES,))), least=0, most=None)
SHOWN_CHARACTERS = 120


def engine_pattern(
    pattern: str, narrowing: Narrowing, reader: TreeReader, anywhere: bool = False
) -> str:
    """A pattern whose whole matches all pass re.fullmatch, or with `anywhere`, re.search."""
    try:
        tree = reader.read(pattern, narrowing)
        if anywhere:
            tree = padded(padded(tree, at_start=True), at_start=False)
        check_anchors(tree)
        return written(tree)
    except BadPattern as error:  # its message is the rest of the sentence
        raise type(error)(f"{named(pattern)} {error}") from None
    except RecursionError:
        raise ValueError(f"{named(pattern)} is too complex: its groups nest too deeply.") from None


def named(pattern: str) -> str:
    """The pattern as the subject of a one-line message."""
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in pattern)
    cut = "..." if len(shown) > SHOWN_CHARACTERS else ""
    return f"The pattern '{shown[:SHOWN_CHARACTERS]}{cut}'"


def padded(node: Node, at_start: bool) -> Node:
    """Allow any text on one side of `node`, wherever no anchor guards that side."""
    if not has_anchor(node):
        return Series((ANYTHING, node) if at_start else (node, ANYTHING))
    match node:
        case Series(items) if at_start:
            return Series((padded(items[0], at_start), *items[1:]))
        case Series(items):
            return Series((*items[:-1], padded(items[-1], at_start)))
        case Either(options):
            return Either(tuple(padded(option, at_start) for option in options))
    return node


def written(node: Node) -> str:
    match node:
        case Characters(()):
            return r"[^\s\S]"  # no character
        case Characters(ranges):
            return f"[{written_out(ranges)}]"
        case Series(items):
            return "".join(map(written, items))
        case Either(options):
            return f"(?:{'|'.join(map(written, options))})"
        case Repeat(body, least, most):
            return f"(?:{written(body)}){{{least},{'' if most is None else most}}}"
    return ""  # an anchor, which is sure to hold
