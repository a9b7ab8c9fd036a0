"""Which identifiers are variables, and which of those a piece of code binds."""

from __future__ import annotations

from collections.abc import Iterator

from tree_sitter import Node

from benchmarks.corpus.rewrites.editing import CLASSES, FUNCTIONS, around, below, part, text

IMPORTS = {"import_statement", "import_from_statement", "future_import_statement"}
SHORTHANDS = {"shorthand_property_identifier", "shorthand_property_identifier_pattern"}
#: By a node's type, the field that holds the names that it binds.
_BINDERS = {
    **dict.fromkeys(("assignment", "augmented_assignment", "for_statement", "for_in_clause"), "left"),
    **dict.fromkeys((*FUNCTIONS, *CLASSES, "variable_declarator", "named_expression"), "name"),
    **dict.fromkeys(("interface_declaration", "type_alias_declaration", "enum_declaration"), "name"),
    "for_in_statement": "left",
    "as_pattern": "alias",
    "catch_clause": "parameter",
}
_NOT_PATTERNS = {"attribute", "member_expression", "subscript", "subscript_expression", "computed_property_name"}


def names_in(pattern: Node | None) -> Iterator[Node]:
    """The identifiers that a target or a list of parameters binds."""
    if pattern is None or pattern.type in _NOT_PATTERNS:
        return
    if pattern.type in ("identifier", "type_identifier", "shorthand_property_identifier_pattern"):
        yield pattern
    elif inner := part(pattern, "pattern", "name", "left", "value"):
        yield from names_in(inner)
    else:
        for child in pattern.named_children:
            yield from names_in(child) if child != part(pattern, "type") else ()


def parameters(function: Node) -> list[str]:
    return [text(each) for each in names_in(part(function, "parameters", "parameter"))]


def bound_by(node: Node) -> Iterator[Node]:
    """The identifiers that this very node binds, imports aside."""
    if node.type in _BINDERS:
        yield from names_in(part(node, _BINDERS[node.type]))
    if node.type in FUNCTIONS:
        yield from names_in(part(node, "parameters", "parameter"))


def bound_within(node: Node) -> set[str]:
    names = {text(name) for each in (node, *below(node)) for name in bound_by(each)}
    return names | {name for each in below(node) if each.type in IMPORTS for name in imported(each)}


def imported(statement: Node) -> list[str]:
    """The names that an import binds."""
    if statement.type == "import_statement" and (statement.children[-1].type == ";" or part(statement, "source")):
        names = [each for each in below(statement) if each.type == "identifier"]
        return [text(each) for each in names if part(each.parent, "alias") in (None, each)]
    return [text(part(each, "alias") or each).partition(".")[0] for each in statement.children_by_field_name("name")]


def is_label(node: Node) -> bool:
    """Whether a Python identifier is an attribute's name or a keyword, and so no variable."""
    parent = node.parent
    return parent is not None and node == part(parent, "name" if parent.type == "keyword_argument" else "attribute")


def variables(node: Node) -> list[Node]:
    """Every use of a variable's, a function's or a type's name."""
    kinds = {"identifier", "type_identifier", *SHORTHANDS}
    return [each for each in (node, *below(node)) if each.type in kinds and not is_label(each)]


def class_of(function: Node) -> Node | None:
    """The class that a function or a field is written directly in."""
    holder = around(function, FUNCTIONS | CLASSES | {"object"})
    return holder if holder and holder.type in CLASSES else None


def last_name(node: Node | None) -> str:
    """`venue` for `venue`, `self.venue` and `this.venue!`."""
    while node and node.type in ("non_null_expression", "parenthesized_expression"):
        node = node.named_children[0]
    return text(part(node, "attribute", "property") or node)
