"""Which of the project's tests exercise the handling of a 429, and of a lost connection."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from graphlens.audit import stating
from graphlens.audit.code import trees
from graphlens.audit.code.executor import Executor
from graphlens.audit.code.ordering import steps
from graphlens.audit.code.transport import TOO_MANY_REQUESTS, Transport
from graphlens.audit.knowledge import named
from graphlens.graph.store import Place, Term
from graphlens.project.files import Project
from graphlens.source import ir
from graphlens.source.flow.code import last_name, written_path
from graphlens.source.flow.events import Outside
from graphlens.source.flow.values import Routine
from graphlens.source.modules import Module
from graphlens.source.selection import select

#: A file without these bytes holds no such test, which spares parsing most of a large suite.
_HINTS = {
    "RateLimit": re.compile(rb"429|RateLimit|TooMany"),
    "Reconnect": re.compile(rb"(?i)clos|termin|disconn|drop|destroy"),
}


def state_tests(executor: Executor, transport: Transport, project: Project) -> None:
    files = select(project.files).tests
    homes = {call.site.routine.module for call in transport.connects}
    subjects: dict[str, tuple[set[str], Callable[[ir.Tree], bool]]] = {
        "RateLimit": ({each.name for each in _leading_to(executor, transport.calls)}, _throttles),
        "Reconnect": (
            {each.name for each in _leading_to(executor, transport.connects) if each.module in homes},
            _drops_connection,
        ),
    }
    for subject, (ways_in, provokes) in subjects.items():
        hinted = {file.name for file in files if ways_in and _HINTS[subject].search(file.path.read_bytes())}
        for module in executor.machine.modules.tests if hinted else ():
            if (
                module.name not in hinted
                or ways_in.isdisjoint(module.outline.mentions)
                or not _imports_project(executor, module)
            ):
                continue
            for test, inside in _tests(module):
                called = {last_name(each) for each in inside if isinstance(each, ir.Call)}
                if any(map(provokes, inside)) and any(map(_asserts, inside)) and called & ways_in:
                    at = stating.site(executor.facts.graph, Place(module.name, test.line))
                    executor.state("Test", at, exercises=Term(subject))
                    break


def _leading_to(executor: Executor, calls: list[Outside]) -> set[Routine]:
    """The functions from which a call leads to one of these."""
    routines = (step.frame.routine for call in calls for path in executor.paths(call) for step in steps(path))
    return {each for each in routines if each.module and each.name not in ("", "constructor")}


def _imports_project(executor: Executor, module: Module) -> bool:
    return any(executor.machine.modules.is_local(module, each) for each in module.outline.specifiers)


def _tests(module: Module) -> Iterator[tuple[ir.Function, list[ir.Tree]]]:
    """Each test that is not skipped, with all that stands in it and in the file's helpers that it names."""
    everything = list(trees.nodes(module.body.body, enter=True))
    calls = [each for each in everything if isinstance(each, ir.Call)]
    skipping = [call for call in calls if any(named(name, "skips") for name in written_path(call.callee))]
    skipped = {id(each) for call in skipping for each in trees.nodes(call.args, enter=True)}
    functions = [each for each in everything if isinstance(each, ir.Function)]
    helpers = {each.name: each for each in functions if each.name}
    tests = [each for each in functions if each.name.startswith("test")]
    for call in calls:
        if named(next(iter(written_path(call.callee)), ""), "test_case"):
            tests += [each for each in call.args if isinstance(each, ir.Function)]
    for test in tests:
        if id(test) not in skipped:
            used = [
                helpers[name]
                for name in trees.names(test, enter=True) + [each.name for each in test.params]
                if name in helpers
            ]
            yield test, list(trees.nodes([test, *used], enter=True))


def _throttles(node: ir.Tree) -> bool:
    return (isinstance(node, ir.Const) and node.value == TOO_MANY_REQUESTS) or (
        isinstance(node, ir.Call) and named(last_name(node), "throttled") and last_name(node)[:1].isupper()
    )


def _drops_connection(node: ir.Tree) -> bool:
    if not isinstance(node, ir.Call):
        return False
    *owners, name = written_path(node.callee) or ("",)
    if name in ("emit", "dispatchEvent"):
        return any(named(each, "drops_connection") for each in trees.names(node.args[:1]))
    return named(name, "drops_connection") and any(named(each, "connection") for each in (*owners[-1:], name))


def _asserts(node: ir.Tree) -> bool:
    """Python's `assert` is lowered to a raise."""
    return isinstance(node, ir.Raise) or (
        isinstance(node, ir.Call) and any(named(name, "asserts") for name in written_path(node.callee))
    )
