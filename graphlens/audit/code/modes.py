"""Tests of a dry-run mode, and what the two modes differ in. Instructions hold only the live side, so this reads IR."""

from __future__ import annotations

from collections.abc import Iterator

from graphlens.audit.code import trees
from graphlens.audit.code.executor import Executor
from graphlens.audit.code.trees import last_name, written_path
from graphlens.graph.store import Term
from graphlens.source.view import Frame, ir, means, when_live


def state_modes(executor: Executor) -> None:
    lifetime = executor.program.lifetime
    acting = lifetime.making(lambda call: call.is_effect)
    for frame in executor.functions(executor.trading):
        anchored = executor.program.outsides.at.get(frame, {})
        leading = [edge.site.instruction.index for edge in frame.each_edge() if edge.callee in lifetime.outgoing]
        venue_lines = {frame.code.instructions[index].line for index in (*anchored, *leading)}
        for line, difference in _mode_branches(frame, venue_lines, trades=frame in acting):
            executor.state("ModeBranch", executor.cite_line(frame, line), differsIn=Term(difference))


def _mode_branches(frame: Frame, venue_lines: set[int], *, trades: bool) -> Iterator[tuple[int, str]]:
    """Each test of dry-run mode in a function, and what the two modes differ in."""
    blocks = [frame.code.function.body]
    for node in trees.nodes(frame.code.function.body):
        inner = (getattr(node, name, None) for name in ("body", "then", "otherwise"))
        blocks += [block for block in inner if isinstance(block, list) and not isinstance(node, ir.Function)]
        if isinstance(node, ir.Choice) and when_live(node.test) is not None:
            sides = [node.then, node.otherwise]
            if all(map(_is_setting, sides)) and node.then != node.otherwise:
                yield node.line, "Setting"
            elif venue_lines & {call.line for call in trees.calls(sides)}:
                yield node.line, "VenueCall"
    for block in blocks:
        for position, branch in enumerate(block):
            if isinstance(branch, ir.If) and (
                difference := _difference(branch, block[position + 1 :], venue_lines, trades)
            ):
                yield branch.line, difference


def _difference(branch: ir.If, rest: list[ir.Stmt], venue_lines: set[int], trades: bool) -> str:
    """RiskCheck, Setting, Bookkeeping, VenueCall, or nothing for another test or one that only chooses what to log."""
    if isinstance(branch.test, ir.Op) and branch.test.operator in ("and", "or"):
        return "RiskCheck" if trades and _leaves(branch.then) and _joins_mode_and_limit(branch.test) else ""
    is_live = when_live(branch.test)
    if is_live is None:
        return ""
    live, dry = (branch.then, branch.otherwise) if is_live else (branch.otherwise, branch.then)
    if _leaves(live) != _leaves(dry):
        live, dry = (live, dry + rest) if _leaves(live) else (live + rest, dry)
    if trades and set(trees.names(_limit_tests(live))) != set(trees.names(_limit_tests(dry))):
        return "RiskCheck"
    if _sets_otherwise(live, dry):
        return "Setting"
    if not trades or venue_lines.isdisjoint(call.line for call in trees.calls(live)):
        return ""
    return "VenueCall" if _books(live) == _books(dry) else "Bookkeeping"


def _joins_mode_and_limit(test: ir.Op) -> bool:
    joins = [each for each in trees.nodes(test) if isinstance(each, ir.Op) and each.operator in ("and", "or")]
    sides = [side for each in joins for side in each.operands if side not in joins]
    modes = [side for side in sides if when_live(side) is not None]
    return bool(modes) and any(_limits(side) for side in sides if side not in modes)


def _sets_otherwise(live: list[ir.Stmt], dry: list[ir.Stmt]) -> bool:
    """A size that only the dry run sets is its make-believe account, and no setting."""
    real = _settings_in(live)
    changed = (name for name, value in _settings_in(dry).items() if value != real.get(name))
    return not _leaves(dry) and any(name in real or means(name, "state.risk") for name in changed)


def _is_setting(expr: ir.Expr) -> bool:
    if isinstance(expr, ir.Const):
        return type(expr.value) in (int, float)
    return isinstance(expr, ir.Name | ir.Attr) and _is_policy(last_name(expr))


def _is_policy(name: str) -> bool:
    return means(name, "state.risk", "request.size") and not means(name, "call.not_guard", "call.retry")


def _leaves(body: list[ir.Stmt]) -> bool:
    return bool(body) and isinstance(body[-1], trees.LEAVES)


def _limits(test: ir.Expr) -> bool:
    """Whether a test compares something with a limit on risk, or asks a function that does."""
    asked = (last_name(call) for call in trees.calls(test))
    if any(means(name, "call.guard") and not means(name, "call.not_guard") for name in asked):
        return True
    orders = [each for each in trees.nodes(test) if isinstance(each, ir.Op) and each.operator[0] in "<>"]
    return any(
        means(name, "state.risk") and not means(name, "call.not_guard", "call.retry") for name in trees.names(orders)
    )


def _limit_tests(body: list[ir.Stmt]) -> list[ir.Expr]:
    return [
        each.test for each in trees.nodes(body) if isinstance(each, ir.If) and _leaves(each.then) and _limits(each.test)
    ]


def _settings_in(body: list[ir.Stmt]) -> dict[str, object]:
    assigned = (
        each
        for each in body
        if isinstance(each, ir.Assign) and isinstance(each.value, ir.Const) and _is_setting(each.value)
    )
    return {last_name(each.target): each.value for each in assigned if _is_policy(last_name(each.target))}


def _books(body: list[ir.Stmt]) -> set[str]:
    """The state that a branch changes, and the other things that it does with orders and positions."""
    stores = (
        each.target
        for each in trees.nodes(body)
        if isinstance(each, ir.Assign | ir.Delete) and not isinstance(each.target, ir.Name)
    )
    methods = (
        each.value.callee
        for each in trees.nodes(body)
        if isinstance(each, ir.Evaluate) and isinstance(each.value, ir.Call)
    )
    paths = [written_path(each) for each in stores] + [written_path(each)[:-1] for each in methods]
    return {
        name
        for path in paths
        for name in path
        if means(name, "quantity.position", "quantity.order", "quantity.balance")
    }
