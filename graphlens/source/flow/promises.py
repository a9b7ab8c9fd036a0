"""Promises, tasks and futures."""

from __future__ import annotations

from collections.abc import Callable

from graphlens.source.flow import calls, frames, heap, members, operators, replies
from graphlens.source.flow.behaviours import behaviour
from graphlens.source.flow.events import Catch, Event, Invoke, Settle, Wait, visits
from graphlens.source.flow.run import Run
from graphlens.source.flow.values import (
    ANYTHING,
    NULL,
    SIGN,
    SIGNED,
    STALLED,
    Arguments,
    Closure,
    Native,
    Obj,
    Promise,
    Value,
    computed,
    join_all,
    of,
)


def as_promise(value: Value) -> Promise:
    """One promise for all that a value may be."""
    inner = [atom for atom in value.atoms if isinstance(atom, Promise)]
    studied = [each for each in inner if each.studied]
    plain = () if studied else tuple(atom for atom in value.atoms if not isinstance(atom, Promise))
    result = join_all([Value(plain) if plain else None, *(each.value for each in studied or inner)])
    works: frozenset[Event] = frozenset().union(*(each.works for each in inner))
    error = join_all(each.error for each in studied or inner)
    return Promise(result and result.tagged(value.sources), error, works, bool(studied))


def _stalls(promise: Promise) -> bool:
    return promise.studied and promise.value is None and promise.error is None


def wait(run: Run, value: Value) -> Value | None:
    promise = as_promise(value)
    run.emit(Wait, promise.works)
    if run.walk is None:
        return promise.value or (None if promise.error else ANYTHING)
    if promise.error and (promise.studied or promise.value is None):
        run.fail(promise.error)
    elif _stalls(promise):
        run.fail(STALLED)
    return promise.value or (None if promise.error or promise.studied else ANYTHING)


@behaviour
def finish(run: Run, given: Arguments) -> Value | None:
    return wait(run, given.positional[-1] if given.positional else ANYTHING)


@behaviour
def result(run: Run, given: Arguments) -> Value | None:
    limited = len(given.values()) > 1
    return wait(run, wait_for(run, given) if limited else given.at(0))


@behaviour
def has_ended(run: Run, given: Arguments) -> Value:
    return computed(given.at(0)).tagged(frozenset((run.mark("ended"),)))


@behaviour
def resolved(run: Run, given: Arguments) -> Value:
    return of(as_promise(given.at(0)))


@behaviour
def delayed(run: Run, given: Arguments) -> Value:
    return of(as_promise(given.at(1)))


@behaviour
def rejected(run: Run, given: Arguments) -> Value:
    signed = any(SIGN in guard.value.sources for guard in run.state.guards) or SIGN in given.at(0).sources
    return of(Promise(None, given.at(0).tagged(SIGNED) if signed else given.at(0), studied=signed))


def _together(run: Run, source: Value, settle: Callable[[Promise, int], Value | None] | None) -> Value:
    """A promise of all the results. With `settle`, a failure is one of them."""
    atom = source.atoms[0]
    listed = atom.items if isinstance(atom, Obj) and len(source.atoms) == 1 else None
    promises = [as_promise(each) for each in listed or filter(None, [members.values(run, source)])]
    works: frozenset[Event] = frozenset().union(*(each.works for each in promises))
    studied = any(each.studied for each in promises)
    if any(map(_stalls, promises)):
        return of(Promise(None, None, works, studied))
    if settle and run.walk and any(each.studied and each.error for each in promises):
        run.emit(Catch)
    results = [settle(each, n) if settle else each.value for n, each in enumerate(promises)]
    error = None if settle else join_all(each.error for each in promises if each.studied)
    if error and any(each.studied and each.value is None for each in promises):
        return of(Promise(None, error, works, studied))
    known = [each or ANYTHING for each in results]
    value = heap.sequence(run, known) if listed else heap.collect(run, join_all(known))
    return of(Promise(value, error, works, studied))


@behaviour
def all_(run: Run, given: Arguments) -> Value:
    return _together(run, given.at(0), None)


@behaviour
def all_settled(run: Run, given: Arguments) -> Value:
    def report(promise: Promise, position: int) -> Value | None:
        sign = SIGNED if promise.studied else frozenset()
        ways = [("fulfilled", "value", promise.value), ("rejected", "reason", promise.error)]
        if not promise.studied:
            return heap.record(
                run, {"status": ANYTHING, "value": promise.value or ANYTHING, "reason": ANYTHING}, (run.spot, position)
            )
        return join_all(
            heap.record(run, {"status": Value((status,), sign), name: value}, (run.spot, position, status))
            for status, name, value in ways
            if value
        )

    return _together(run, given.at(0), report)


@behaviour
def gather(run: Run, given: Arguments) -> Value:
    key = run.spot, "tasks"
    tasks = (
        heap.collect(run, join_all([*given.positional, given.rest]), key)
        if given.rest
        else heap.sequence(run, list(given.positional), key)
    )
    absorbs = operators.truth(run, dict(given.keywords).get("return_exceptions", NULL))
    return _together(run, tasks, (lambda promise, _: join_all([promise.value, promise.error])) if absorbs else None)


@behaviour
def wait_(run: Run, given: Arguments) -> Value:
    """Waits without raising. The failure stays in the task until its result is asked for."""
    tasks = given.at(0)
    limited = "timeout" in dict(given.keywords)
    run.machine.has_deadlines |= limited
    whole = as_promise(_together(run, tasks, lambda promise, _: ANYTHING))
    run.emit(Wait, whole.works)
    if _stalls(whole):
        if not limited:
            return of(whole)
        run.emit(Catch, "timer")
        nothing = heap.collect(run, None, (run.spot, "none")).tagged(SIGNED)
        return heap.sequence(run, [nothing, tasks.tagged(SIGNED)], (run.spot, "split"))
    rest = heap.collect(run, None, (run.spot, "none")).tagged(SIGNED) if whole.studied else ANYTHING
    return heap.sequence(run, [tasks, rest], (run.spot, "split"))


@behaviour
def race(run: Run, given: Arguments) -> Value:
    run.machine.has_deadlines = True
    listed = given.at(0).atoms[0]
    runners = (
        join_all(listed.items if isinstance(listed, Obj) and listed.items else [members.values(run, given.at(0))])
        or ANYTHING
    )
    whole = as_promise(runners)
    others = tuple(atom for atom in runners.atoms if not (isinstance(atom, Promise) and atom.studied))
    if not (_stalls(whole) and others):
        return of(whole)
    return of(_expiry(run, as_promise(Value(others))))


def _expiry(run: Run, timer: Promise) -> Promise:
    run.emit(Catch, "timer")
    value = timer.value or (None if timer.error else NULL)
    return Promise(value and value.tagged(SIGNED), timer.error and timer.error.tagged(SIGNED), timer.works, True)


@behaviour
def wait_for(run: Run, given: Arguments) -> Value:
    run.machine.has_deadlines = True
    work = as_promise(given.at(0))
    if not _stalls(work):
        return of(work)
    fallback = members.attribute(run, given.at(1), "fallback")
    instead = calls.call(run, fallback, Arguments()) if isinstance(fallback.atoms[0], Closure) else None
    return of(_expiry(run, Promise(instead, None if instead else expired(run, given))))


@behaviour
def expired(run: Run, given: Arguments) -> Value:
    return replies.built_in_error(run, "TimeoutError")


@behaviour
def promise(run: Run, given: Arguments) -> Value:
    """`new Promise(executor)`: it gets whatever the executor, or a callback of it, settles it with."""
    token, executor = (id(run.routine), run.spot), given.at(0).atoms[0]
    if not isinstance(executor, Closure):
        return ANYTHING
    forced, recorded = run.forced, len(run.frame.events)
    settlers = (of(Native("resolve", of(token))), of(Native("reject", of(token))))
    run.machine.executing += 1
    frames.invoke(run, executor, Arguments(settlers), "execute")
    run.machine.executing -= 1
    studied = forced is not None and run.forced is None
    started = [forced[0]] if forced and studied else run.frame.events[recorded:]
    found = [
        visit
        for visit in visits(started, spawns=True)
        if isinstance(visit.event, Settle) and visit.event.promise == token
    ]
    timed = [
        each.event
        for each in found
        if getattr(each.event, "timed", False) or any(_is_timer(step) for step in each.through)
    ]
    direct = [each.event for each in found if each.event not in timed]
    run.machine.has_deadlines |= bool(timed and direct)
    if forced and studied:
        direct = [each for each in forced[1].settles if each.promise == token]
    elif run.walk and timed and any(_is_given_stalled(each.event) for each in visits(started, depth=2)):
        studied, direct = True, []
    works = frozenset(each.event for each in visits(started, depth=3))
    if not (direct or timed or studied):
        return of(Promise(ANYTHING, None, works))
    settles = [each for each in (direct if run.walk and direct else direct + timed) if isinstance(each, Settle)]
    value = join_all(each.value for each in settles if not each.rejects)
    made = as_promise(value) if value else Promise(None, None)
    made = Promise(
        made.value,
        join_all([made.error, *(each.value for each in settles if each.rejects)]),
        works | made.works,
        studied,
    )
    if studied and timed and not direct:
        made = _expiry(run, made)
        run.frame.events[-1].site = timed[0].site
    return of(made)


def _is_given_stalled(event: Event) -> bool:
    given = event.arguments.values() if isinstance(event, Invoke) else []
    return any(isinstance(atom, Promise) and _stalls(atom) for value in given for atom in value.atoms)


def _is_timer(step: Invoke) -> bool:
    return step.trigger == "timer"


@behaviour
def resolve(run: Run, given: Arguments) -> Value:
    return _settle(run, given, rejects=False)


@behaviour
def reject(run: Run, given: Arguments) -> Value:
    return _settle(run, given, rejects=True)


def _settle(run: Run, given: Arguments, rejects: bool) -> Value:
    signed = any(SIGN in guard.value.sources for guard in run.state.guards)
    run.emit(Settle, given.at(0).atoms[0], given.at(1).tagged(SIGNED) if signed else given.at(1), rejects)
    return NULL
