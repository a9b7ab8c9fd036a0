"""Lowers `match` to tests and assignments."""

from __future__ import annotations

from tree_sitter import Node

from graphlens.source import ir
from graphlens.source.lowering import TRUE, first_part, joined, line_of, negative, parts, text_of
from graphlens.source.python.unit import STATEMENTS, Script


@STATEMENTS.on("match_statement")
def _match(script: Script, node: Node, out: list[ir.Stmt]) -> None:
    subjects, line = script.exprs(node.children_by_field_name("subject")), line_of(node)
    subject = script.hold(subjects[0] if len(subjects) == 1 else ir.Items(subjects, line), line, out)
    branches = []
    for clause in parts(node.child_by_field_name("body")):
        if clause.type != "case_clause":
            script.statement(clause, out)
            continue
        case = _Case(script, line_of(clause))
        patterns = [child for child in clause.named_children if child.type == "case_pattern"]
        tests = case.tests(patterns[0], subject) if len(patterns) == 1 else case.sequence(patterns, subject)
        if guard := clause.child_by_field_name("guard"):
            tests.append(ir.Block(case.captures, script.expr(first_part(guard))))
        body = ([] if guard else case.captures) + script.block(clause.child_by_field_name("consequence"))
        branches.append(ir.If(joined("and", tests, case.line), body, [], case.line))
    out += script.first_of(branches, branches.pop().then if branches and branches[-1].test is TRUE else [])


class _Case:
    def __init__(self, script: Script, line: int) -> None:
        self.script = script
        self.line = line
        self.captures: list[ir.Stmt] = []

    def tests(self, pattern: Node, subject: ir.Expr) -> list[ir.Expr]:
        """What must hold for the subject to match."""
        line, inner = self.line, parts(pattern)
        match pattern.type:
            case "case_pattern":
                return self.tests(inner[0], subject) if inner else []
            case "as_pattern" | "splat_pattern":
                for each in inner:
                    if each.type == "identifier":
                        self.capture(each, subject)
                return self.tests(inner[0], subject) if pattern.type == "as_pattern" else []
            case "union_pattern":
                return [joined("or", [joined("and", self.tests(each, subject), line) for each in inner], line)]
            case "tuple_pattern" if pattern.child_count == 3:  # only brackets
                return self.tests(inner[0], subject) if inner else []
            case "list_pattern" | "tuple_pattern":
                return self.sequence(inner, subject)
            case "dict_pattern":
                return self.mapping(pattern, subject)
            case "class_pattern":
                return self.instance(inner, subject)
            case "dotted_name" if len(inner) == 1:
                self.capture(pattern, subject)
                return []
        return [ir.Op("==", [subject, self.value(pattern)], line)]

    def capture(self, name: Node, subject: ir.Expr) -> None:
        self.captures.append(ir.Assign(self.script.variable(text_of(name)), subject, self.line))

    def value(self, node: Node) -> ir.Expr:
        if node.type != "dotted_name":
            value, sign = self.script.expr(node), node.prev_sibling
            return negative(value, self.line) if sign and sign.type == "-" else value
        return self.script.dotted(text_of(node))

    def sequence(self, patterns: list[Node], subject: ir.Expr) -> list[ir.Expr]:
        tests: list[ir.Expr] = []
        offset = 0
        for position, pattern in enumerate(patterns):
            if text_of(pattern).startswith("*"):
                offset = len(patterns)
                self.tests(pattern, self.script.method_call(subject, "slice", [ir.Const(position)], self.line))
            else:
                tests += self.tests(pattern, ir.Index(subject, ir.Const(position - offset)))
        size = ir.Call(self.script.name("len"), [subject], self.line)
        length = ir.Const(len(patterns) - 1 if offset else len(patterns))
        return [ir.Op(">=" if offset else "==", [size, length], self.line), *tests]

    def mapping(self, pattern: Node, subject: ir.Expr) -> list[ir.Expr]:
        tests: list[ir.Expr] = []
        keys = [self.value(key) for key in pattern.children_by_field_name("key") if key.is_named]
        for key, value in zip(keys, pattern.children_by_field_name("value"), strict=False):
            tests += [ir.Op("in", [key, subject], self.line), *self.tests(value, self.script.index(subject, key))]
        for rest in parts(pattern):
            if rest.type == "splat_pattern":
                self.tests(rest, subject)
        return tests

    def instance(self, inner: list[Node], subject: ir.Expr) -> list[ir.Expr]:
        tests: list[ir.Expr] = [ir.Op("instance", [subject, self.value(inner[0])], self.line)]
        for argument in inner[1:]:
            keyword = first_part(argument)
            if keyword and keyword.type == "keyword_pattern":
                name, *patterns = parts(keyword)
                field = self.script.attr(subject, text_of(name))
                tests += self.tests(patterns[0], field) if patterns else []
            else:  # which field it stands for is the class's to say
                tests += self.tests(argument, ir.Op("other", [subject], self.line))
        return tests
