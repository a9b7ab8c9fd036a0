"""Runs the whole project once, from its modules' bodies and then from whatever nothing has called."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TypeVar

from graphlens.source.flow import classes, declared, frames, leads, linking
from graphlens.source.flow.events import Event, Frame, Invoke
from graphlens.source.flow.machine import Machine
from graphlens.source.flow.values import Closure, Obj, Routine, Site
from graphlens.source.modules import Module

AnyEvent = TypeVar("AnyEvent", bound=Event)


@dataclass
class Survey:
    machine: Machine
    #: Every frame that a root leads to, callers first.
    frames: list[Frame]

    @cached_property
    def _events(self) -> dict[type, list[Event]]:
        found: dict[type, list[Event]] = {}
        for frame in self.frames:
            for event in frame.events:
                found.setdefault(type(event), []).append(event)
        return found

    def events(self, kind: type[AnyEvent]) -> list[AnyEvent]:
        return self._events.get(kind, [])  # type: ignore[return-value]


def survey(machine: Machine, modules: list[Module]) -> Survey:
    for module in modules:
        linking.scope_of(machine, module)
    _drain(machine)
    tried, leading = set[Routine](), leads.names_that_lead_out(machine)
    while idle := [each for each in machine.closures if not each.frames and each not in tried and each.module]:
        # What others may call comes last, so that it is seen with its real arguments.
        idle.sort(
            key=lambda each: (
                not each.registration and each.function.name in machine.mentioned,
                each.function.name[:1] == "_",
            )
        )
        for routine in idle:
            tried.add(routine)
            if not routine.frames and routine.function.body and leads.is_worth_entering(machine, routine, leading):
                _enter(machine, routine)
                _drain(machine, new_only=True)
        _drain(machine)
    return Survey(machine, _connect(machine))


def _drain(machine: Machine, new_only: bool = False) -> None:
    """New frames come first, so that one more run of an old one sees all that they store."""
    while batch := list(machine.unrun) or ([] if new_only or machine.budget < 0 else _still_called(machine)):
        for frame in batch:
            if frame in machine.unrun or frame in machine.waiting:
                frames.run_frame(machine, frame)


def _still_called(machine: Machine) -> list[Frame]:
    """The waiting frames, less those that their callers have since left for others. Those wait on, in case."""
    found = [*machine.roots, *machine.outsiders] if machine.waiting else []
    reached = set(found)
    for frame in found:
        for event in frame.events:
            if type(event) is Invoke and event.callee not in reached:
                reached.add(event.callee)
                found.append(event.callee)
    return [frame for frame in machine.waiting if frame in reached]


def _enter(machine: Machine, routine: Routine) -> None:
    assert routine.module
    run = frames.from_outside(machine, Site(routine.module.name, routine.function.line, routine))
    closures, owner = [machine.closures[routine]], routine.owner
    if owner and owner.blueprint and routine.function.receiver and closures[0].this is None:
        instances = declared.instances(run, [owner]) or classes.some_instance(run, owner)
        closures = [
            atom
            for instance in instances.atoms
            if isinstance(instance, Obj) and (cell := owner.cells.get(routine.function.name)) and cell.value
            for atom in classes.bind(run, cell.value, instance, owner, routine.function.name).atoms
            if isinstance(atom, Closure)
        ][:2]
    elif routine.parent and routine.parent.parent is None and not routine.registration:
        # It is called through its decorators.
        cell = machine.scopes[routine.module].cells.get(routine.function.name)
        closures = [
            atom for atom in (cell.value.atoms if cell and cell.value else ()) if isinstance(atom, Closure)
        ] or closures
    trigger, topic = routine.registration or ("outside", "")
    for closure in closures if not routine.frames else ():
        frames.invoke(run, closure, classes.UNSEEN, "spawn", trigger=trigger, topic=topic)


def _connect(machine: Machine) -> list[Frame]:
    """Link each frame to the calls that lead to it, and let what it does count for its callers too."""
    ordered: list[Frame] = []
    reached: set[Frame] = set()
    called: set[Routine] = set()
    for root in chain(machine.roots, _needed(machine, called)):
        ordered += _reach(root, reached, called)
    changed = list(ordered)
    while changed:
        frame = changed.pop()
        for call in frame.callers:
            if call.how != "spawn" and not frame.does <= call.frame.does:
                call.frame.does |= frame.does
                changed.append(call.frame)
    return ordered


def _needed(machine: Machine, called: set[Routine]) -> Iterator[Frame]:
    """The callers from outside, less those of functions that turned out to have a caller in the project."""
    events = (event for frame in machine.frames.values() for event in frame.events)
    callers = {event.callee.routine for event in events if isinstance(event, Invoke)}

    def entered(outsider: Frame) -> list[Invoke]:
        return [event for event in outsider.events if isinstance(event, Invoke) and event.trigger == "outside"]

    candidates = sorted(machine.outsiders, key=lambda each: each.site.routine in callers)
    machine.outsiders = []
    for outsider in candidates:
        if not (entered(outsider) and outsider.site.routine in called):
            machine.outsiders.append(outsider)
            yield outsider


def _reach(root: Frame, reached: set[Frame], called: set[Routine]) -> list[Frame]:
    found = [root]
    for frame in found:
        called.add(frame.routine)
        for event in frame.events:
            if isinstance(event, Invoke):
                event.callee.callers.append(event)
                if event.callee not in reached:
                    reached.add(event.callee)
                    found.append(event.callee)
    return found
