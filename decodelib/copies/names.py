"""Find what a carried cell needs from the old lesson, now that the new one does not define it."""

import ast
import symtable
import warnings
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from IPython.core.inputtransformer2 import TransformerManager
from nbformat import NotebookNode


class Usage(NamedTuple):
    reads: set[str]  # before it has defined them itself
    defines: dict[str, str | None]  # each name, with its import if that is how it comes


class Names:
    """Follows a merged lesson from its top, and knows which names are defined so far."""

    def __init__(self, old: list[NotebookNode]) -> None:
        self.old, self.defined = old, set[str]()

    def define(self, cell: NotebookNode) -> None:
        self.defined |= usage_of(cell).defines.keys()

    def restore_for(self, index: int) -> list[str]:
        """The old imports and cells that must run before this old cell can. Then it is defined."""
        sources = []
        for name in sorted(usage_of(self.old[index]).reads):
            above = [i for i in range(index) if name in usage_of(self.old[i]).defines]
            if name in self.defined or not above:
                continue
            if line := usage_of(self.old[above[-1]]).defines[name]:
                sources.append(line)
                self.defined.add(name)
            else:  # the whole cell: its later lines may fill in what the first one began
                sources += [*self.restore_for(above[-1]), self.old[above[-1]].source]
        self.define(self.old[index])
        return sources


def usage_of(cell: NotebookNode) -> Usage:
    return usage(cell.source if cell.cell_type == "code" else "")


@cache
def usage(source: str) -> Usage:
    found = Usage(set(), {})
    try:
        with warnings.catch_warnings(action="ignore"):  # they are for whoever runs the cell
            statements = ast.parse(TransformerManager().transform_cell(source)).body
            tables = [symtable.symtable(ast.unparse(each), "cell", "exec") for each in statements]
    except (SyntaxError, ValueError, RecursionError):  # unfinished work is carried as it is
        return found
    for statement, table in zip(statements, tables, strict=True):
        found.reads.update(set(globals_read(table)) - found.defines.keys())
        if isinstance(statement, ast.AugAssign) and isinstance(statement.target, ast.Name):
            found.reads.update({statement.target.id} - found.defines.keys())
        for symbol in table.get_symbols():
            if symbol.is_assigned() or symbol.is_imported():
                found.defines[symbol.get_name()] = import_of(symbol.get_name(), statement)
    return found


def globals_read(table: symtable.SymbolTable) -> Iterator[str]:
    symbols = table.get_symbols()
    yield from (each.get_name() for each in symbols if each.is_global() and each.is_referenced())
    for inner in table.get_children():
        yield from globals_read(inner)


def import_of(name: str, statement: ast.stmt) -> str | None:
    """The statement, cut down to this one name, if it is an import."""
    if isinstance(statement, ast.ImportFrom):
        only = [each for each in statement.names if name == (each.asname or each.name)]
        return ast.unparse(ast.ImportFrom(statement.module, only, statement.level))
    return ast.unparse(statement) if isinstance(statement, ast.Import) else None
