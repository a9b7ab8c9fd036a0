"""The state of one TypeScript or JavaScript file while it is lowered."""

from __future__ import annotations

from tree_sitter import Node

from graphlens.source import ir
from graphlens.source.lowering import MISSING, Table, Unit

#: Starts the name of an export that has no variable in the source.
EXPORT = "%export%"
EXPRESSIONS = Table()
STATEMENTS = Table()


class Script(Unit):
    def __init__(self, replaces_exports: bool) -> None:
        super().__init__("typescript", EXPRESSIONS, STATEMENTS)
        #: Whether `module.exports` is assigned. If not, each `exports.name` is a variable of its own.
        self.replaces_exports = replaces_exports
        #: The type parameters in sight, each with its constraint.
        self.generics: dict[str, ir.Expr | None] = {}
        #: What a plain `break` leaves: a switch's label, or "" in a loop.
        self.break_label = ""
        #: The exported names of the module or namespace being lowered, each with its variable.
        self.exports = self.outline.exports
        #: The names of the enums and namespaces so far.
        self.records: set[str] = set()
        #: Type arguments and `!` marks that led the grammar astray.
        self.misleading: list[Node] = []
        #: Where a `<` was taken for the start of type arguments.
        self.comparisons: list[int] = []
        self._hidden: list[tuple[str, ir.Expr | None]] = []

    def declare(self, text: str, in_block: bool = False) -> ir.Name:
        text = text or MISSING
        self._hidden.append((text, self.visible.get(text)))
        if in_block and text in self.visible:
            return self.shadow(text)
        self.scope.locals[text] = None
        name = self.visible[text] = ir.Name(text)
        return name

    def declare_var(self, text: str) -> None:
        """A `var` belongs to the whole function, whichever block it stands in."""
        if text not in self.scope.locals:
            self.declare(text)

    def open_block(self) -> int:
        return len(self._hidden)

    def close_block(self, mark: int) -> None:
        hidden, visible = self._hidden, self.visible
        while len(hidden) > mark:
            text, earlier = hidden.pop()
            if earlier:
                visible[text] = earlier
            else:
                visible.pop(text, None)

    def variable(self, text: str) -> ir.Name:
        """A name as the target of an assignment."""
        name = self.visible.get(text)
        return name if isinstance(name, ir.Name) else ir.Name(text or MISSING)

    def export_variable(self, name: str) -> ir.Name:
        """The variable that holds an export which has none in the source."""
        variable = self.outline.exports[name] = EXPORT + name
        self.module.locals[variable] = None
        return ir.Name(variable)
