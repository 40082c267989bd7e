"""Every small slip that one edit can make in a solution."""

import ast
import copy

from decodelib.teach.solutions import definitions, exercise_cells

OPERATORS = {
    ast.Add: [ast.Sub], ast.Sub: [ast.Add], ast.Mult: [ast.Add, ast.Div], ast.Div: [ast.Mult],
    ast.FloorDiv: [ast.Mult], ast.Pow: [ast.Mult], ast.MatMult: [ast.Mult],
    ast.BitAnd: [ast.BitOr], ast.And: [ast.Or], ast.Or: [ast.And],
    ast.Lt: [ast.LtE, ast.Gt], ast.LtE: [ast.Lt, ast.GtE], ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE], ast.Eq: [ast.NotEq], ast.NotEq: [ast.Eq], ast.In: [ast.NotIn],
    ast.NotIn: [ast.In], ast.Is: [ast.IsNot], ast.IsNot: [ast.Is],
}  # fmt: skip
NAMES = {
    "min": "max", "max": "min", "any": "all", "sum": "max", "argmax": "argmin", "mean": "sum",
    "softmax": "log_softmax", "log_softmax": "softmax", "minimum": "maximum", "tril": "triu",
    "startswith": "endswith", "endswith": "startswith", "set": "list", "prod": "sum",
}  # fmt: skip
MOST_TURNS = 3000


def changed(node, **fields):
    twin = copy.copy(node)
    vars(twin).update(fields)
    return twin


def slips(node):
    """What might be written in this node's place."""
    if isinstance(node, ast.BinOp | ast.BoolOp | ast.AugAssign):
        yield from (changed(node, op=op()) for op in OPERATORS.get(type(node.op), []))
    if isinstance(node, ast.BinOp):
        yield from (node.left, node.right)
    if isinstance(node, ast.BoolOp):
        yield from node.values
    if isinstance(node, ast.Compare):
        yield from (changed(node, ops=[op()]) for op in OPERATORS[type(node.ops[0])])
    if isinstance(node, ast.UnaryOp) and not isinstance(node.operand, ast.Constant):
        yield node.operand
    if isinstance(node, ast.Constant):
        if isinstance(node.value, bool):
            yield ast.Constant(not node.value)
        elif isinstance(node.value, int):
            yield from (ast.Constant(node.value + step) for step in (-1, 1))
        elif isinstance(node.value, float):
            yield ast.Constant(node.value * 10 or 1.0)
        elif isinstance(node.value, str):
            yield ast.Constant(node.value[:-1] if node.value else "x")
    if isinstance(node, ast.Name) and node.id in NAMES:
        yield changed(node, id=NAMES[node.id])
    if isinstance(node, ast.Attribute) and node.attr in NAMES:
        yield changed(node, attr=NAMES[node.attr])
    if isinstance(node, ast.Call):
        if isinstance(node.func, ast.Attribute):
            yield node.func.value
        arguments = node.args if ast.unparse(node.func) in ("min", "max") else node.args[:1]
        yield from (each for each in arguments if not isinstance(each, ast.Starred))
    if isinstance(node, ast.Slice):
        yield from (
            changed(node, **{end: None}) for end in ("lower", "upper") if vars(node).get(end)
        )
    if isinstance(node, ast.If | ast.IfExp):
        yield from (changed(node, test=ast.Constant(truth)) for truth in (True, False))
    if isinstance(node, ast.Expr | ast.Assign | ast.AugAssign | ast.Break | ast.Return):
        yield ast.Pass()


class Swap(ast.NodeTransformer):
    def __init__(self, old, new):
        self.old, self.new = old, new

    def visit(self, node):
        return self.new if node is self.old else self.generic_visit(node)


def mutants(name):
    """Each one's changed line, and its code."""
    code = exercise_cells()[name][1]
    original, found = ast.unparse(ast.parse(code)).splitlines(), {}
    for place, node in enumerate(ast.walk(ast.parse(code))):
        for number in range(len(list(slips(node)))):
            tree = ast.parse(code)
            old = list(ast.walk(tree))[place]
            text = ast.unparse(Swap(old, list(slips(old))[number]).visit(tree))
            pairs = zip(original, text.splitlines(), strict=False)
            for was, line in [(a.strip(), b.strip()) for a, b in pairs if a != b][:1]:
                is_bare = line in ("pass", "if True:", "if False:", "elif True:", "elif False:")
                found[text] = f"{line}  # for: {was}" if is_bare else line
    return [(line, text) for text, line in found.items()]


def defined(name, code):
    """The function, among the lesson's other solutions. A loop that never ends raises."""
    tree, turns = ast.parse(code), iter(range(MOST_TURNS))
    for loop in (node for node in ast.walk(tree) if isinstance(node, ast.While)):
        loop.body.insert(0, ast.parse("next(turns)").body[0])
    names = definitions(exercise_cells()[name][0]) | {"turns": turns}
    exec(compile(ast.fix_missing_locations(tree), "<a student's cell>", "exec"), names)
    return names[name]


def edited(name, *edits):
    """The solution, with each old text replaced by the new one that follows it."""
    code = exercise_cells()[name][1]
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in code, old
        code = code.replace(old, new)
    return defined(name, code)
