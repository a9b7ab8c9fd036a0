"""Functions that are handed over to be called later: by a timer, a thread, an emitter or an unknown library."""

from __future__ import annotations

from typing import Any

from graphlens.source import ir
from graphlens.source.flow import calls, classes, frames, heap, members, runtime
from graphlens.source.flow.behaviours import behaviour
from graphlens.source.flow.code import Do
from graphlens.source.flow.events import Invoke, Settle
from graphlens.source.flow.run import Run
from graphlens.source.flow.values import (
    ANYTHING,
    NULL,
    Arguments,
    Closure,
    Native,
    Obj,
    Opaque,
    Value,
    computed,
    is_null,
    links,
    of,
    parts,
    traced,
    words_of,
)
from graphlens.source.words import means

_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")
_FUNCTIONS = frozenset((Closure, Native))


def spawn(run: Run, function: Value, trigger: str, arguments: Arguments | None = None, **details: Any) -> None:
    for atom in function.atoms:
        if isinstance(atom, Closure):
            for held in (atom.this or run.frame.this or NULL).atoms if run.walk is None else ():
                if isinstance(held, Obj) and held.kind == "instance":
                    held.escapes = True
            frames.invoke(run, atom, arguments or classes.UNSEEN, "spawn", trigger=trigger, **details)
        elif isinstance(atom, Native) and atom.name in ("resolve", "reject"):
            value = (arguments or classes.UNSEEN).at(0)
            run.emit(Settle, atom.subject.atoms[0], value, atom.name == "reject", trigger == "timer")


def _functions(given: Arguments) -> list[tuple[str, Value]]:
    named = [*(("", value) for value in given.positional), *given.keywords]
    return [
        (name, part)
        for keyword, value in named
        for name, part in parts(value, keyword, depth=int(any(map(_holds_functions, value.atoms[:4]))))
        if not _FUNCTIONS.isdisjoint(map(type, part.atoms))
    ]


def _holds_functions(atom: object) -> bool:
    if type(atom) is Opaque and atom.arguments:
        return any(type(each) is Closure for value in atom.arguments.values()[:6] for each in value.atoms[:2])
    return type(atom) is Obj and atom.has_functions and atom.kind != "instance"


def _is_component(atom: object) -> bool:
    return isinstance(atom, Obj) and atom.kind == "instance"


def _first_function(given: Arguments) -> tuple[Value, Arguments]:
    """The first argument that is a function, and those that follow it."""
    for position, value in enumerate(given.positional):
        if any(isinstance(atom, Closure | Native) for atom in value.atoms):
            return value, Arguments(given.positional[position + 1 :], rest=ANYTHING)
    return next((value for _, value in _functions(given)), NULL), classes.UNSEEN


@behaviour
def timer(run: Run, given: Arguments) -> Value:
    function, following = _first_function(given)
    spawn(run, function, "timer", Arguments(following.positional[0 if run.routine.is_python else 1 :]))
    return ANYTHING


@behaviour
def interval(run: Run, given: Arguments) -> Value:
    period = given.at(1).atoms[0]
    spawn(run, given.at(0), "interval", period=period / 1000 if isinstance(period, int | float) else 0)
    return ANYTHING.tagged(frozenset((run.mark("interval"),)))


@behaviour
def thread(run: Run, given: Arguments) -> Value:
    listed = given.at(3, "args").atoms[0]
    positional = listed.items or () if isinstance(listed, Obj) else ()
    spawn(run, given.at(1, "target"), "thread", Arguments(positional, rest=ANYTHING))
    return ANYTHING


@behaviour
def start(run: Run, given: Arguments) -> Value:
    for atom in filter(_is_component, given.at(0).atoms):
        spawn(run, members.attribute(run, of(atom), "run"), "thread")
    return ANYTHING


@behaviour
def signal(run: Run, given: Arguments) -> Value:
    function, following = _first_function(given)
    if is_null(function) and isinstance(given.positional[-1].atoms[0], Opaque):  # a library's own method
        function = of(runtime.from_prelude(run, "runWith", given.positional[-1]))
    names = [word for value in given.positional for word in words_of(value) if word.startswith("SIG")]
    if not names or any(name in _SIGNALS for name in names):
        spawn(run, function, "signal", following)
    return ANYTHING


@behaviour
def at_exit(run: Run, given: Arguments) -> Value:
    spawn(run, given.at(0), "exit")
    return given.at(0)


def _listen(run: Run, given: Arguments, trigger: str) -> Value:
    emitter, topics = given.at(0), words_of(given.at(1)) or [""]
    function = next(
        (value for value in given.positional[1:] if any(map(links, value.atoms)) and not words_of(value)), NULL
    )
    if any(topic in _SIGNALS for topic in topics):
        spawn(run, function, "signal")
        return emitter
    for owner in heap.owners(run, emitter) or [run.opaque("emitter")]:
        heap.put(run, heap.cell_of(run, owner, f"%{trigger}:{topics[0]}"), function)
        if isinstance(owner, Opaque) and not means(owner.name, "call.emitter"):
            message = run.opaque("message", "message" if means(topics[0], "trigger.message") else "unknown")
            spawn(run, function, trigger, Arguments((traced(message),), rest=ANYTHING), topic=topics[0])
        for atom in function.atoms:
            if isinstance(atom, Closure):
                atom.routine.registration = trigger, topics[0]
                if atom.scope:
                    atom.scope.escapes = True
    return emitter


@behaviour
def listen(run: Run, given: Arguments) -> Value:
    return _listen(run, given, "listener")


@behaviour
def listen_once(run: Run, given: Arguments) -> Value:
    return _listen(run, given, "once")


def attach(run: Run, emitter: Value, name: str, function: Value) -> bool:
    """Take `socket.onmessage = f` and `client.fillEvent += f` for the subscriptions that they are."""
    is_event = (name.startswith("on") and not run.routine.is_python) or name.endswith("Event")
    if not (
        is_event
        and isinstance(function.atoms[0], Closure)
        and all(isinstance(atom, Opaque) and atom.root != "unknown" for atom in emitter.atoms[:1])
    ):
        return False
    calls.call_method(run, emitter, "addEventListener", Arguments((of(name.removeprefix("on")), function)))
    return True


@behaviour
def emit(run: Run, given: Arguments) -> Value:
    run.machine.emitted.update(words_of(given.at(1)) or [""])
    for owner in heap.owners(run, given.at(0)):
        for topic in words_of(given.at(1)) or [""]:
            for trigger in ("listener", "once"):
                for atom in heap.read(run, heap.cell_of(run, owner, f"%{trigger}:{topic}")).atoms:
                    if isinstance(atom, Closure):
                        frames.invoke(run, atom, Arguments(given.positional[2:]), trigger=trigger, topic=topic)
    return ANYTHING


def hand_over(run: Run, callee: Opaque, given: Arguments) -> Value | None:
    """Start the functions that an unknown library is given. Gives the call's result, where that is the function's."""
    functions = _functions(given)
    if not (functions or (run.call and run.call.decorates)):
        return None
    chain = [owner.arguments for owner in _owners(callee) if owner.arguments]
    topic = " ".join(
        [
            *callee.path[-2:],
            *(word for each in (*chain, given) for value in each.positional for word in words_of(value)),
        ]
    )
    trigger = (
        "interval"
        if means(topic, "trigger.schedule")
        else "listener"
        if means(callee.name, "trigger.listens")
        else "callback"
    )
    if run.call and run.call.decorates:
        options = dict(callee.arguments.keywords if callee.arguments else ())
        if means(" ".join(callee.path[-2:]), "call.absorbs") and "reraise" not in options:
            return calls.call(run, of(runtime.from_prelude(run, "absorbing")), given)
        if retried := options.get("autoretry_for"):
            return calls.call(run, of(runtime.from_prelude(run, "retrying", retried, NULL)), given)
        for atom in given.at(0).atoms:
            if isinstance(atom, Closure):
                atom.routine.registration = trigger, topic
                if atom.routine.owner is None:
                    run.machine.closures[atom.routine] = atom
        return given.at(0)
    following = run.code.after(run.pc)
    is_used = run.instruction.do is Do.CALL and following.do in (Do.AWAIT, Do.RETURN)
    is_used = is_used and following.expr == ir.Name(run.instruction.name)
    if is_used and trigger == "callback" and len(functions) == 1 and not functions[0][0]:
        # A transaction's client is the database's own.
        client = (
            Value((callee.owner,))
            if isinstance(callee.owner, Opaque) and means(callee.name, "call.transaction")
            else None
        )
        return calls.call(run, functions[0][1], Arguments((client,) if client else (), rest=ANYTHING)) or ANYTHING
    for name, function in _through_middleware(run, functions):
        is_listener = means(name, "trigger.listens")
        spawn(
            run,
            function,
            "listener" if is_listener else trigger,
            topic=name if is_listener else f"{topic} {name}".strip(),
        )
    return None


def _through_middleware(run: Run, functions: list[tuple[str, Value]]) -> list[tuple[str, Value]]:
    """Functions that take a request, a response and `next` stand in a row before the last one."""
    before = [function for name, function in functions[:-1] if not name and _parameters(function) == 3]
    if not before:
        return functions
    handler = functions[-1][1]
    for middleware in reversed(before):
        handler = of(runtime.from_prelude(run, "handleAfter", middleware, handler))
    return [("", handler)]


def _parameters(function: Value) -> int:
    atom = function.atoms[0]
    return len(atom.routine.function.params) if isinstance(atom, Closure) else 0


def _owners(callee: Opaque) -> list[Opaque]:
    return [callee, *_owners(callee.owner)] if isinstance(callee.owner, Opaque) else [callee]


def decorate_method(run: Run, decorator: Value, method: Value) -> Value:
    """A TypeScript decorator changes a method by putting another in its descriptor."""
    if not any(isinstance(atom, Closure) for atom in decorator.atoms) or not isinstance(method.atoms[0], Closure):
        opaque = next((atom for atom in decorator.atoms if isinstance(atom, Opaque)), None)
        return (hand_over(run, opaque, Arguments((method,))) if opaque else None) or method
    descriptor = heap.record(run, {"value": method})
    recorded = len(run.frame.events)
    calls.call(run, decorator, Arguments((ANYTHING, ANYTHING, descriptor)))
    for event in run.frame.events[recorded:]:  # run again, it would take its own wrapper for the method
        if isinstance(event, Invoke):
            event.callee.runs = heap.MOST_RUNS
            run.machine.waiting.pop(event.callee, None)
    held = members.attribute(run, descriptor, "value").atoms
    return Value(tuple(atom for atom in held if isinstance(atom, Closure) and atom not in method.atoms) or method.atoms)


def _rebound(function: Value, this: Value | None, bound: Arguments) -> Value:
    def one(atom: object) -> object:
        if not isinstance(atom, Closure):
            return atom
        given = Arguments(atom.bound.positional + bound.positional, atom.bound.keywords + bound.keywords)
        return atom._replace(
            this=Value(this.atoms) if this and atom.routine.function.receiver else atom.this, bound=given
        )

    return Value(tuple(map(one, function.atoms)))


@behaviour
def bind(run: Run, given: Arguments) -> Value:
    return _rebound(given.at(0), given.at(1), Arguments(given.positional[2:]))


@behaviour
def partial(run: Run, given: Arguments) -> Value:
    function, bound = given.at(0), Arguments(given.positional[1:], given.keywords)
    if any(isinstance(atom, Closure) for atom in function.atoms):
        return _rebound(function, None, bound)
    return of(
        runtime.from_prelude(run, "runWith")._replace(bound=Arguments((function, *bound.positional), bound.keywords))
    )


@behaviour
def call(run: Run, given: Arguments) -> Value | None:
    if not any(isinstance(atom, Closure) for atom in given.at(0).atoms):
        return computed(*given.values())
    return calls.call(
        run, _rebound(given.at(0), given.at(1), Arguments()), Arguments(given.positional[2:], rest=given.rest)
    )


@behaviour
def apply(run: Run, given: Arguments) -> Value | None:
    listed = given.at(2).atoms[0]
    items = listed.items if isinstance(listed, Obj) else None
    return call(run, Arguments((given.at(0), given.at(1), *(items or ())), rest=ANYTHING if items is None else None))
