"""Calls that a model knows: effects, reads and streams."""

from __future__ import annotations

from dataclasses import replace

from graphlens.source.flow import (
    callbacks,
    calls,
    frames,
    heap,
    members,
    operators,
    promises,
    replies,
    retries,
    storage,
)
from graphlens.source.flow.behaviours import behaviour
from graphlens.source.flow.code import Do, last_name
from graphlens.source.flow.events import Exit, Outside, Throw
from graphlens.source.flow.run import Crash, Run
from graphlens.source.flow.scripts import Script
from graphlens.source.flow.values import (
    ANSWERED,
    ANYTHING,
    SIGN,
    SIGNED,
    STALLED,
    UNKNOWN,
    Arguments,
    Closure,
    Native,
    Opaque,
    Promise,
    Routine,
    Site,
    Value,
    of,
    parts,
    traced,
    words_of,
)
from graphlens.source.models import Failure, Operation
from graphlens.source.models.names import plain
from graphlens.source.words import means

Fields = list[tuple[str, Value]]
#: The result of a call that does not return.
NEVER = Value((UNKNOWN, None))
#: A request for something that no model knows. It matters only where a risk check rests on it.
_LOOKUP = Operation("", "", "read")
_CLOSED = ("ConnectionClosedError", "ConnectionClosed", "WebSocketException", "Exception", "BaseException", "Error")
_STREAM = Operation("a stream", "receive", "receive", failures=(Failure(True, "loses its connection", _CLOSED),))


def declared_by_user(run: Run, routine: Routine) -> Operation | None:
    if routine.module is None or not routine.function.name:
        return None
    return run.machine.models.declared(routine.owner.name if routine.owner else "", routine.function.name, run.language)


def call(run: Run, operation: Operation, callee: Opaque, arguments: Arguments, guessed: bool = False) -> Value | None:
    """The call's result, or None where it turns out not to be what the model describes."""
    if operation.kind in ("sql", "store", "load"):
        return storage.call(run, operation, callee, arguments)
    if operation.kind == "http" and (wrappers := _wrappers(run, callee)):
        result = Value((Native("send", of((operation, callee, arguments, guessed, run.site()))),))
        for wrapper in wrappers[:-1]:
            result = of(wrapper._replace(bound=Arguments((*wrapper.bound.positional, result))))
        return frames.invoke(run, wrappers[-1], Arguments((result,))) or NEVER
    return _send(run, operation, callee, arguments, guessed, _named_at(run, callee))


def _named_at(run: Run, callee: Opaque) -> Site:
    """A method that is handed to a wrapper is cited where it is named, not where the wrapper calls it."""
    site = run.site()
    for frame in reversed(run.machine.stack):
        if not any(callee in value.atoms for value in frame.arguments.values()):
            break
        site = frame.site
    return site


@behaviour
def send(run: Run, given: Arguments) -> Value | None:
    result = _send(run, *given.at(0).atoms[0])
    return None if result is NEVER else result or ANYTHING


def _wrappers(run: Run, callee: Opaque) -> list[Closure]:
    """What a client's interceptors and retry plugins put around a request. A request that they make is not wrapped."""
    client = callee if callee.arguments is not None or not isinstance(callee.owner, Opaque) else callee.owner
    found = [atom for atom in heap.read(run, client.child(retries.AROUND)).atoms if isinstance(atom, Closure)]
    inside = {frame.routine for frame in run.machine.stack} | {run.routine}
    handlers = {
        atom.routine
        for each in found
        for value in each.bound.positional
        for atom in value.atoms
        if isinstance(atom, Closure)
    }
    return [] if inside & handlers else found[:3]


def named_fields(run: Run, operation: Operation, arguments: Arguments) -> Fields:
    """Where no model names the parameters, each argument goes by the name that it is written with."""
    is_direct = run.call and len(run.call.args) == len(arguments.positional) and not operation.parameters
    written = [last_name(each) for each in run.call.args] if run.call and is_direct else []
    names = [*operation.parameters, *written, *[""] * len(arguments.positional)]
    given = [
        *zip(names, arguments.positional, strict=False),
        *arguments.keywords,
        *([("", arguments.rest)] if arguments.rest else []),
    ]
    return [field for name, value in given for field in parts(value, name, depth=6)]


def _send(
    run: Run, operation: Operation, callee: Opaque, arguments: Arguments, guessed: bool, site: Site
) -> Value | None:
    fields = named_fields(run, operation, arguments)
    if operation.variants:
        operation = _variant(run, operation, [*_settings(callee), *fields])
    if operation.kind == "http":
        if guessed and _declares_a_route(run):
            return None
        routed = _routed(run, operation, callee, fields)
        if (
            (routed is None or not (routed.subject or routed.kind != "read"))
            and guessed
            and not any("/" in word for _, value in fields[:2] for word in words_of(value))
        ):
            return None
        operation = routed or operation
    if operation.kind == "subscribe":
        return _subscribe(run, operation, callee, arguments, fields, guessed)
    if operation.kind == "sign":
        signed = calls.foreign(run, callee, arguments)
        return signed.tagged(frozenset((run.mark("fresh"),)))
    if run.pc == run.start:
        origin, script = run.forced or (None, None)
        if not (isinstance(origin, Outside) and origin.operation is operation):
            return NEVER
        run.forced = None
        return ended(run, origin, script)
    event = record(run, operation, callee, fields, guessed)
    event.site = site
    assert event.reply
    if operation.kind == "connect":
        event.reply.arguments = event.reply.arguments or arguments
        callbacks.hand_over(run, callee, arguments)
    reply = traced(event.reply)
    if run.walk and (operation.subject in run.walk.confirmed_by or operation.kind == "confirm"):
        reply = reply.tagged(ANSWERED)
    return of(Promise(reply, None, frozenset((event,)))) if event.deferred else reply


def _declares_a_route(run: Run) -> bool:
    """`@app.post("/orders")` serves a request, and sends none."""
    later = (each.expr for each in run.code.instructions[run.pc + 1 :] if each.do is Do.CALL)
    return any(call.decorates and getattr(call.callee, "id", None) == run.instruction.name for call in later)


def record(run: Run, operation: Operation, callee: Opaque, fields: Fields, guessed: bool) -> Outside:
    label = operation.method if " " in operation.method else f"{callee.name or operation.method or callee.package}()"
    event = run.emit(Outside, operation, fields, run.state.copy(), label, callee, _is_deferred(run, operation), guessed)
    # A function that is run again makes the same call, which its reply goes on pointing to.
    known: Outside = run.frame.made.setdefault((operation, run.spot), event)
    known.fields, known.state, known.guards = fields, event.state, event.guards
    run.frame.events[-1] = known
    root = {"receive": "message", "subscribe": "message", "connect": "package"}.get(operation.kind, "reply")
    known.reply = run.opaque(label, root, callee)
    if run.walk is None:
        known.reply.call = known
    run.frame.does.update(("outside", operation.kind, operation.subject if operation.kind == "read" else ""))
    return known


def _is_deferred(run: Run, operation: Operation) -> bool:
    if operation.kind == "connect" or not run.site().routine.is_python:
        return operation.kind != "connect"
    following = run.code.after(run.pc)
    is_collected = following.do is Do.CALL and getattr(following.expr.callee, "name", "") == "append"
    return bool(run.instruction.detail) or following.do is Do.AWAIT or (is_collected and run.frame.function.is_async)


def ended(run: Run, origin: Outside, script: Script | None) -> Value:
    """The call under study, ending as its script says. With none, it never ends."""
    value = error = None
    if script and script.classes:
        error = replies.scripted(run, script, script.classes[0], root="error")
    elif script:
        value = replies.scripted(run, script, origin.label, origin.reply)
    if origin.deferred:
        return of(Promise(value, error, frozenset((origin,)), studied=True))
    if value is None:
        run.fail(error or STALLED)
    return value or NEVER


def _routed(run: Run, transport: Operation, callee: Opaque, fields: Fields) -> Operation | None:
    def words(*names: str) -> list[str]:
        return [word for name, value in fields if name in names for word in words_of(value)]

    models = run.machine.models
    verbs, urls = words("verb", "method"), words("url", "uri", "path", "endpoint")
    base = next(
        (word for name, value in _settings(callee) if means(name, "request.base") for word in words_of(value)), ""
    )
    is_settings = ("url", "options", "verb", "method", "headers", "timeout", "signal", "")
    content = frozenset(
        word[:40] for name, value in fields if name not in is_settings for word in (name, *words_of(value))
    )
    for url in urls:
        address = url if "://" in url or not base else f"{base.rstrip('/')}/{url.lstrip('/')}"
        if route := models.route(transport, verbs[0] if verbs else "", address, content):
            return route
    verb = (verbs[0] if verbs else transport.fixed.get("verb", "" if content else "GET")).upper()
    if any(character.isalpha() for url in urls for character in url):
        return _renamed(run, transport, _LOOKUP) if verb == "GET" else None
    # The address is kept somewhere that could not be followed, so the function's name has to tell.
    for frame in reversed(run.machine.stack[-3:] or [run.frame]):
        guess = models.guess(("client", frame.routine.name), frozenset(), run.language)
        if guess and (guess.kind == "read" or (guess.kind in ("submit", "cancel", "transfer") and verb != "GET")):
            return _renamed(run, transport, guess)
    return _renamed(run, transport, _LOOKUP) if verb == "GET" else None


def _renamed(run: Run, transport: Operation, meaning: Operation) -> Operation:
    made = replace(transport, kind=meaning.kind, subject=meaning.subject, keys=meaning.keys, resting=transport.done)
    known: Operation = run.machine.operations.setdefault((transport, meaning), made)
    return known


def _settings(callee: object) -> Fields:
    """What the client that a call is made on was built with."""
    if not isinstance(callee, Opaque):
        return []
    return [*(parts(of(callee), depth=2) if callee.arguments else ()), *_settings(callee.owner)]


def _variant(run: Run, operation: Operation, options: Fields) -> Operation:
    given = ((plain(name), operators.truth(run, value) is not False) for name, value in options)
    return next((operation.variants[option] for option in given if option in operation.variants), operation)


def _subscribe(
    run: Run, operation: Operation, callee: Opaque, arguments: Arguments, fields: Fields, guessed: bool
) -> Value | None:
    topics = [word for name, value in fields if name == "event" for word in words_of(value)]
    if "event" in operation.fixed and operation.fixed["event"] not in topics:
        return callbacks.listen(run, Arguments((of(callee.owner), *arguments.positional)))
    event = record(run, operation, callee, fields, guessed)
    assert event.reply
    handlers = [(name, value) for name, value in fields if any(isinstance(atom, Closure) for atom in value.atoms)]
    wanted = operation.fixed.get("handler", "handler")
    is_named = any(name == wanted for name, _ in handlers)
    for name, handler in handlers:
        if is_named and name != wanted:
            callbacks.spawn(run, handler, "listener", topic=name)
        else:
            message = traced(event.reply)
            callbacks.spawn(run, handler, "message", Arguments(rest=message), source=event, topic=" ".join(topics))
    return calls.foreign(run, callee, Arguments(tuple(ANYTHING for _ in arguments.positional)))


def next_message(run: Run, source: Value, is_async: bool) -> Value | None:
    """What a loop gets from a stream, or None where it runs over something else."""
    for atom in source.atoms:
        if not isinstance(atom, Opaque) or atom.script:
            continue
        is_connection = atom.call is not None and atom.call.kind == "connect"
        if is_connection or (is_async and means(atom.name, "trigger.socket")):
            if run.forced:
                script, run.forced = run.forced[1], None
                if script.classes:
                    raise Crash(replies.scripted(run, script, "error", root="error"))
            event = record(run, _STREAM, atom, [], guessed=not is_connection)
            event.label = f"the stream {atom.name}" if not is_connection else "the stream"
            assert event.reply
            if run.walk is None and atom.call and atom.root == "package":
                event.reply.call = atom.call if is_async and atom.owner and _reconnects(run) else event
            return traced(event.reply)
    return None


def _reconnects(run: Run) -> bool:
    """Whether the loop runs over the call that connects, and so gets a new connection on each pass."""
    before = run.code.instructions[run.pc - 2]
    return before.do is Do.CALL and before.name[:1] == "%" and before.name == getattr(run.instruction.expr, "id", None)


@behaviour
def body(run: Run, given: Arguments) -> Value:
    response = given.at(0)
    if not any(isinstance(atom, Promise) for atom in response.atoms):
        return members.attribute(run, response, "body")
    pending = promises.as_promise(response)
    return of(pending._replace(value=pending.value and members.attribute(run, pending.value, "body")))


@behaviour
def raise_for_status(run: Run, given: Arguments) -> Value:
    for atom in given.at(0).atoms:
        script = atom.script if isinstance(atom, Opaque) else None
        if script:
            script.asked.add("raises")
        if script and isinstance(script.shape, dict) and (raised := script.shape.get("raises")):
            names = (raised,) if isinstance(raised, str) else tuple(raised)
            classes = (*names, *run.machine.models.ancestors(names[0], run.language))
            shape = {"response": script.shape, "status": script.shape.get("status")}
            error = replace(script, shape=shape, classes=classes, is_response=False)
            raise Crash(replies.scripted(run, error, names[0], root="error"))
    return given.at(0)


@behaviour
def exit_(run: Run, given: Arguments) -> None:
    run.emit(Exit, abrupt=True)
    run.frame.does.add("exit")


@behaviour
def stop(run: Run, given: Arguments) -> Value:
    """An event loop's `stop` ends all its tasks where they stand."""
    if any(isinstance(atom, Opaque) and means(atom.name, "call.event_loop") for atom in given.at(0).atoms):
        exit_(run, given)
    return ANYTHING


@behaviour
def leave(run: Run, given: Arguments) -> None:
    throw(run, of(run.machine.package("", True).child("SystemExit")))


def throw(run: Run, error: Value) -> None:
    """Raise a new error. One that the ending under study has led to stands for that ending."""
    if any(SIGN in guard.value.sources for guard in run.state.guards):
        error = error.tagged(SIGNED)
    run.emit(Throw, error, run.state.copy())
    run.fail(error)
    if any(isinstance(atom, Opaque) and atom.name == "SystemExit" for atom in error.atoms):
        run.emit(Exit, abrupt=False)
        run.frame.does.add("exit")
