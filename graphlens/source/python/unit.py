"""The state of one Python file while it is lowered."""

from __future__ import annotations

from tree_sitter import Node

from graphlens.source import ir
from graphlens.source.lowering import MISSING, Scope, Table, Unit

EXPRESSIONS = Table()
STATEMENTS = Table()


class Script(Unit):
    def __init__(self) -> None:
        super().__init__("python", EXPRESSIONS, STATEMENTS)
        #: In the body of a class, what its attributes so far stand for.
        self.attributes: dict[str, ir.Expr] = {}
        #: The names that a `global` or `nonlocal` gives to an outer scope.
        self.foreign: set[tuple[Scope, str]] = set()

    def variable(self, text: str) -> ir.Name:
        """A name as the target of an assignment, which declares it."""
        text = text or MISSING
        if isinstance(name := self.visible.get(text), ir.Name):
            return name
        if (self.scope, text) in self.foreign:
            self.scope.assigned.add(text)
        else:
            self.scope.locals[text] = None
        return ir.Name(text)

    def import_as(self, local: str, imported: ir.Imported, line: int, out: list[ir.Stmt]) -> None:
        """Where the name has another value already, or belongs to an outer scope, the import assigns it."""
        is_taken = local in self.scope.locals or self.scope.imported.get(local, imported) != imported
        if is_taken or (self.scope, local) in self.foreign:
            out.append(ir.Assign(self.variable(local), self.anonymous_import(imported), line))
        else:
            self.bind_import(local, imported.specifier, imported.name)

    def block(self, node: Node | None) -> list[ir.Stmt]:
        out: list[ir.Stmt] = []
        for child in node.named_children if node else ():
            self.statement(child, out)
        return out
