"""Libraries that call a function again, or send a request again, when it fails."""

from __future__ import annotations

from graphlens.source.flow import calls, heap, members, runtime
from graphlens.source.flow.behaviours import behaviour
from graphlens.source.flow.run import Run
from graphlens.source.flow.values import (
    ANYTHING,
    NULL,
    Arguments,
    Closure,
    Obj,
    Opaque,
    Value,
    is_null,
    of,
    parts,
    words_of,
)
from graphlens.source.words import means

#: The cell of a client that holds the functions which wrap each of its requests.
AROUND = "%around"


@behaviour
def retry_decorator(run: Run, given: Arguments) -> Value | None:
    """What is retried is named by error classes or by a test, in whichever argument."""
    if run.call and run.call.decorates and isinstance(given.at(0).atoms[0], Closure):
        return calls.call(run, of(runtime.from_prelude(run, "retrying", NULL, NULL)), given)
    named = [*(("", value) for value in given.positional), *given.keywords]
    relevant = [(name, value) for name, value in named if not name or means(name, "call.retried")]
    found = [atom for name, value in relevant for _, part in parts(value, name) for atom in part.atoms]
    if any(isinstance(atom, Opaque) and means(atom.name, "call.excepted") for atom in found):
        return of(runtime.from_prelude(run, "retrying", NULL, ANYTHING)._replace(site=run.site()))
    kinds = tuple(atom for atom in found if _is_class(atom))
    tests = tuple(atom for atom in found if isinstance(atom, Closure))
    bound = Value(kinds) if kinds else NULL, Value(tests) if tests else NULL
    listed = heap.collect(run, bound[0]) if kinds else NULL
    return of(runtime.from_prelude(run, "retrying", listed, bound[1])._replace(site=run.site()))


@behaviour
def aborts(run: Run, given: Arguments) -> Value:
    """Whether an error is the one that tells a retry library to give up."""
    made = (atom for atom in given.at(0).atoms if isinstance(atom, Opaque) and atom.script is None)
    return of(any(means(atom.name, "call.gives_up") for atom in made)) if run.walk else ANYTHING


def _is_class(atom: object) -> bool:
    if isinstance(atom, Obj):
        return atom.kind == "class"
    return isinstance(atom, Opaque) and atom.arguments is None and atom.name[:1].isupper()


def _wrap(run: Run, client: Value, name: str, *bound: Value) -> None:
    wrapper = runtime.from_prelude(run, name, *bound)._replace(site=run.site())
    for atom in client.atoms:
        if isinstance(atom, Opaque):
            heap.put(run, atom.child(AROUND), of(wrapper))


@behaviour
def retry_requests(run: Run, given: Arguments) -> Value:
    again = members.attribute(run, given.at(1), "retryCondition")
    if members.attribute(run, given.at(1), "retries").atoms != (0,):
        is_own = any(isinstance(atom, Closure) for atom in again.atoms)
        _wrap(run, given.at(0), "resending", again if is_own else of(runtime.from_prelude(run, "gotNoReply")))
    return ANYTHING


@behaviour
def intercept(run: Run, given: Arguments) -> Value:
    """`client.interceptors.response.use(good, bad)`."""
    for atom in given.at(0).atoms:
        if (
            isinstance(atom, Opaque)
            and atom.path[-2:] == ("interceptors", "response")
            and isinstance(atom.owner, Opaque)
        ):
            _wrap(run, of(atom.owner.owner), "intercepted", given.at(1), given.at(2))
        elif isinstance(atom, Opaque):
            calls.foreign(run, atom.child("use"), Arguments(given.positional[1:]))
    return ANYTHING


@behaviour
def mount(run: Run, given: Arguments) -> Value:
    """A session's adapter resends a POST only where it is told to."""
    for name, value in parts(given.at(2)):
        if name in ("allowed_methods", "method_whitelist") and (is_null(value) or "POST" in words_of(value)):
            _wrap(run, given.at(0), "resending", NULL)
    return ANYTHING
