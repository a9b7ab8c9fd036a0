"""Rewrites that put code into a helper, or take it out of one."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath
from random import Random

from tree_sitter import Node

from benchmarks.corpus.rewrites.editing import (
    CALLS,
    FUNCTIONS,
    MEMBERS,
    Edit,
    Source,
    above,
    around,
    below,
    has_child,
    part,
    text,
)
from benchmarks.corpus.rewrites.scopes import SHORTHANDS, bound_within, class_of, last_name, parameters, variables

_AWAITS = {"await", "await_expression"}
_JUMPS = {"return_statement", "break_statement", "continue_statement", "yield", "yield_expression"}
#: An expression that holds one of these means something else in another function.
_ROOTED = {*FUNCTIONS, *_JUMPS, "super", "named_expression", "for_in_clause", "assignment_expression"}
_ROOTED |= {"augmented_assignment_expression", "update_expression"}
_WHOLE = {"expression_statement", "assignment", "variable_declarator", "return_statement"}
_GUARDED = {
    ".ts": """export async function guarded(work, recover) {
  try {
    await work();
  } catch (error) {
    await recover(error);
  }
}
""",
    ".py": """def guarded(work, kinds, recover):
    try:
        work()
    except kinds as error:
        recover(error)
""",
}


def _is_portable(expression: Node) -> bool:
    is_rooted = any(each.type in _ROOTED for each in (expression, *below(expression)))
    return not is_rooted and not re.search(r"\b(?:super|arguments|locals|__\w+)\b", text(expression))


def extract_helpers(sources: list[Source], random: Random) -> Iterator[Edit]:
    """Move half of the method calls that make up a statement into a function or method of their own."""
    for source in sources:
        for call in source.find(*CALLS):
            whole = call.parent if call.parent and call.parent.type in _AWAITS else call
            is_whole = whole.parent is not None and whole.parent.type in _WHOLE and around(call, FUNCTIONS)
            is_plain = _is_portable(call) and not any(each.type in _AWAITS for each in below(call))
            if is_whole and is_plain and part(call, "function").type in MEMBERS and random.random() < 0.5:
                yield from _extract(source, call, whole, f"step{random.getrandbits(32)}")


def _method_around(functions: list[Node]) -> Node | None:
    """Where the outermost function starts, with its decorators, if the innermost sees its `self` or `this`."""
    *inner, method = functions
    is_rebound = any(each.type != "arrow_function" for each in inner)
    if not class_of(method) or is_rebound or has_child(method, "static") or method.type == "arrow_function":
        return None
    start = method.parent if method.parent.type == "decorated_definition" else method
    while start.prev_named_sibling and start.prev_named_sibling.type == "decorator":
        start = start.prev_named_sibling
    return start


def _extract(source: Source, call: Node, whole: Node, name: str) -> Iterator[Edit]:
    functions = [each for each in above(call) if each.type in FUNCTIONS]
    owner = "self" if source.is_python else "this"
    used = {text(each) for each in variables(call)} & bound_within(functions[-1])
    is_method = re.search(rf"\b{owner}\b", text(call)) is not None
    home = _method_around(functions) if is_method else [call, *above(call)][-2]
    if home is None or (indent := source.indent(home)) is None:
        return
    given = sorted(used - {owner})
    start, waits = "async " if whole != call else "", "await " if whole != call else ""
    if source.is_python:
        head = f"{start}def {name}({', '.join([owner, *given] if is_method else given)}):\n{indent}    "
        tail = f"\n\n{indent}"
    else:
        head = f"{start}{'' if is_method else 'function '}{name}({', '.join(given)}) {{\n{indent}  "
        tail = f";\n{indent}}}\n\n{indent}"
    yield source.insert(home.start_byte, head)
    yield source.insert(home.start_byte, f"return {waits}{text(call)}", copied=call)
    yield source.insert(home.start_byte, tail)
    yield source.replace(call, f"{f'{owner}.' if is_method else ''}{name}({', '.join(given)})")


def inline_helpers(sources: list[Source], random: Random) -> Iterator[Edit]:
    """Replace the only call of a function of one statement with that statement, and delete the function."""
    uses = Counter(word for source in sources for word in re.findall(r"\w+", source.content.decode()))
    for source in sources:
        calls = {last_name(part(call, "function")): call for call in source.find(*CALLS)}
        touched: list[Node] = []
        for helper in source.find("function_definition", "function_declaration", "method_definition"):
            name = text(part(helper, "name"))
            call = calls.get(name) if uses[name] == 2 else None  # its definition and one call
            if call and not any(each in (helper, *above(call)) for each in touched):
                edits = list(_inline(source, helper, call))
                touched += [helper, call, *filter(None, [around(call, FUNCTIONS)])] if edits else []
                yield from edits


def _only_expression(helper: Node, whole: Node) -> Node | None:
    """The expression that a helper returns, or evaluates for a caller that takes no result."""
    body = [each for each in part(helper, "body").named_children if each.type != "comment"]
    body = [each for each in body if not (each.type == "expression_statement" and each.children[0].type == "string")]
    is_dropped = whole.parent is not None and whole.parent.type == "expression_statement"
    kinds = ("return_statement", "expression_statement") if is_dropped else ("return_statement",)
    if len(body) != 1 or body[0].type not in kinds or not body[0].named_children:
        return None
    expression = body[0].named_children[0]
    return expression if _is_portable(expression) and not expression.type.endswith("assignment") else None


def _is_called_at_home(helper: Node, call: Node) -> bool:
    callee, caller = part(call, "function"), around(call, FUNCTIONS)
    if holder := class_of(helper):
        is_own = text(part(callee, "object")) in ("self", "this") and caller is not None and class_of(caller) == holder
        return is_own and helper.parent.type in ("block", "class_body") and not has_child(helper, "static", "get")
    return callee.type == "identifier" and helper.parent.parent is None and caller is not None


def _substituted(expression: Node, given: dict[str, str]) -> str:
    new = expression.text
    for node in reversed(variables(expression)):
        if value := given.get(text(node)):
            value = f"{text(node)}: {value}" if node.type in SHORTHANDS else value
            start, end = node.start_byte - expression.start_byte, node.end_byte - expression.start_byte
            new = new[:start] + value.encode() + new[end:]
    return new.decode()


def _inline(source: Source, helper: Node, call: Node) -> Iterator[Edit]:
    whole = call.parent if has_child(helper, "async") else call
    if not _is_called_at_home(helper, call) or (whole != call and whole.type not in _AWAITS):
        return
    expression, arguments = _only_expression(helper, whole), part(call, "arguments").named_children
    names = [name for name in parameters(helper) if name != "self"]
    are_simple = all(re.fullmatch(r"[\w.]+|\"[^\"\n]*\"", text(each)) for each in arguments)
    if not expression or not are_simple or len(names) != len(arguments):
        return
    free = {text(each) for each in variables(expression)} - {*names, "self"}
    if re.search(r"[*{]|\.\.\.", text(part(helper, "parameters"))) or free & bound_within(around(call, FUNCTIONS)):
        return
    new = _substituted(expression, dict(zip(names, map(text, arguments), strict=True)))
    is_bare = expression.type in CALLS or (expression.type in _AWAITS and whole.parent.type in _WHOLE)
    yield source.replace(whole, "" if is_bare else "(")
    yield source.insert(whole.end_byte, new + ("" if is_bare else ")"), copied=expression)
    yield source.replace(helper, "")


def move_handlers(sources: list[Source], random: Random) -> Iterator[Edit]:
    """Turn each `try` that can be moved into a call of a wrapper from another file."""
    wrappers = {}
    for source in sources:
        suffix = PurePosixPath(source.name).suffix
        move = _python_handler if source.is_python else _typescript_handler
        tries = [node for node in source.find("try_statement") if around(node, FUNCTIONS) and suffix in _GUARDED]
        blockers = {*_JUMPS, "finally", "else_clause"}
        movable = [node for node in tries if blockers.isdisjoint(each.type for each in below(node))]
        if edits := [edit for node in movable for edit in move(source, node)]:
            wrappers[source.sibling("guarded")] = _GUARDED[suffix]
            line = "from guarded import guarded\n" if source.is_python else 'import { guarded } from "./guarded";\n'
            yield source.prepend(line)
            yield from edits
    yield from (Edit(name, 0, 0, wrapper) for name, wrapper in wrappers.items())


def _typescript_handler(source: Source, node: Node) -> Iterator[Edit]:
    if has_child(around(node, FUNCTIONS), "async"):
        handler = part(node, "handler")
        # The wrapper's call stands for the body, so it takes the body's first line: either is fair to cite.
        opener, first = part(node, "body").children[:2]
        yield Edit(source.name, node.start_byte, opener.end_byte, "")
        yield source.insert(first.start_byte, "await guarded(async () => { ")
        recover = f", async ({text(part(handler, 'parameter'))}) => "
        yield Edit(source.name, handler.start_byte, part(handler, "body").start_byte, recover)
        yield source.insert(part(handler, "body").end_byte, ");")


def _python_handler(source: Source, node: Node) -> Iterator[Edit]:
    handlers = [each for each in node.children if each.type == "except_clause"]
    head = re.match(rb"except ?(.*?)(?: as (\w+))?:", handlers[0].text) if len(handlers) == 1 else None
    if head and not re.search(r"(?m)\b(await|async)\b|\braise\s*$", text(node)):
        kinds, error = (head[1] or b"BaseException").decode(), (head[2] or b"_").decode()
        if bound_within(node) <= {error}:
            yield source.replace(node.children[0], "def attempt()")
            yield Edit(
                source.name, handlers[0].start_byte, handlers[0].start_byte + head.end(), f"def recover({error}):"
            )
            yield source.insert(node.end_byte, f"\n{source.indent(node)}guarded(attempt, {kinds}, recover)")
