"""Which calls share a frame.

Calls with the same arguments do. Past a number of frames for one function, so do all those whose arguments differ only
in data, and that frame is run on stand-ins.
"""

from __future__ import annotations

from typing import Any

from graphlens.source.flow.events import Frame, Invoke
from graphlens.source.flow.ranks import TELLING
from graphlens.source.flow.run import Run
from graphlens.source.flow.values import (
    ANYTHING,
    SIGN,
    UNKNOWN,
    Arguments,
    Closure,
    Obj,
    Opaque,
    Promise,
    Routine,
    Site,
    Text,
    Value,
    computed,
    is_scratch,
    join_all,
    links,
    marks,
    parts,
    word_of,
)
from graphlens.source.models import EFFECTS
from graphlens.source.words import means, status_of

DEEPEST = 70
MOST_NESTED = 6
MOST_REQUESTS, MOST_WORDED = 150, 8
AFIELD = 4
#: The instructions, over all its frames, past which every further call of a function shares one.
MOST_SPENT = 6000


def frame_for(run: Run, closure: Closure, arguments: Arguments) -> Frame | None:
    machine, routine = run.machine, closure.routine
    if machine.active[routine] and (running := _recursion(run, closure, arguments)):
        return running
    if len(machine.stack) > DEEPEST:
        if run.walk is None and not routine.frames and routine.module in machine.relevant:
            machine.unfollowed.add(run.site())
        return None
    if run.walk:
        return _in_walk(run, closure, arguments)
    # A caller that is run again mostly passes the same things, known a little better.
    call = closure, run.spot, *(value.atoms for value in arguments.values()), _replies(arguments)
    frame: Frame | None = run.frame.made.get(call) if run.frame.runs > 1 else None
    if frame is None or (routine.makes and not frame.shared):
        frame = run.frame.made[call] = _in_survey(run, closure, arguments)
    return frame


def _replies(arguments: Arguments) -> frozenset[object]:
    found = (source for value in arguments.values() for source in value.sources if source.rank < TELLING)
    return frozenset(found)


def _in_survey(run: Run, closure: Closure, arguments: Arguments) -> Frame | None:
    machine, routine = run.machine, closure.routine
    place = (run.frame, run.spot) if routine.module is None or routine.makes else None
    key: tuple[Any, ...] = closure, arguments, place
    frame = machine.frames.get(key)
    is_shared = frame is None and routine.module is not None and len(routine.frames) >= _most_frames(routine)
    if is_shared:
        key = _shared_key(closure, arguments)
        frame = machine.frames.get(key)
        arguments = arguments if frame or key[-1] else _stand_ins(routine, arguments)
    elif frame is None and _is_too_far_afield(run, routine, arguments):
        return None
    if frame is None and machine.budget > 0:
        frame = machine.frames[key] = Frame(closure, arguments, _site(run, closure), False, shared=is_shared)
        routine.frames.append(frame)
        if place is None and not is_shared:  # it may turn out to need a frame for each call, and this is this call's
            machine.frames[closure, arguments, (run.frame, run.spot)] = frame
    return frame


def _shared_key(closure: Closure, arguments: Arguments) -> tuple[Any, ...]:
    """The words that a request or a write is built from decide what it does, so calls that differ stay apart."""
    routine, linked = closure.routine, _linking_part(arguments)
    shape = len(arguments.positional), tuple(name for name, _ in arguments.keywords)
    if len(routine.frames) * routine.code.end > (MOST_SPENT if "outside" in routine.does else MOST_SPENT // 8):
        return routine, ()
    literals = _literal_part(arguments) if routine.does and len(routine.frames) < MOST_REQUESTS else ()
    if len(routine.frames) > MOST_WORDED and not any(_is_address(atom) for _, atoms in literals for atom in atoms):
        literals = literals if routine.code.end < 40 else ()
    literals += _feeds(arguments) if routine.does and len(routine.frames) < MOST_REQUESTS else ()
    if len(routine.frames) < 2 * _most_frames(routine) + 2 * (bool(routine.does) or routine.code.end < 30):
        return closure, linked, shape, literals
    # Past that, only the function that it is given, or that it wraps, tells one call from another.
    given = [atom for _, each in linked for atom in (_atoms_in(each) if isinstance(each, Arguments) else [each])]
    functions = tuple(atom.routine if isinstance(atom, Closure) else atom for atom in given if _is_function(atom))
    scope = closure.scope
    wrapped = scope.frame.site if scope and scope.frame and scope.parent and scope.escapes else None
    return routine, wrapped, functions, shape if literals else None, literals


def _is_too_far_afield(run: Run, routine: Routine, arguments: Arguments) -> bool:
    """Deep in modules that cannot reach a venue, only a function that is handed down can lead back to one."""
    machine = run.machine
    if routine.module is None or routine.module in machine.relevant or len(machine.stack) < AFIELD:
        return False
    callers = (frame.routine for frame in machine.stack[-AFIELD:])
    is_afield = all(caller.module not in machine.relevant and caller.parent for caller in callers)
    return is_afield and not any(
        isinstance(atom, Closure) or getattr(atom, "has_parts", False) for _, atom in _linking_part(arguments)
    )


def _most_frames(routine: Routine) -> int:
    size = routine.code.end
    if not routine.does.isdisjoint(EFFECTS):
        return max(1, min(24, 400 // size))
    return max(1, min(6, (80 if routine.does else 30) // size))


def _literal_part(arguments: Arguments) -> tuple[Any, ...]:
    fields = (field for value in arguments.values() for field in parts(value, depth=3))
    return tuple((name, value.atoms) for name, value in fields if all(map(_is_telling, value.atoms)))


def _feeds(arguments: Arguments) -> tuple[Any, ...]:
    """The streams and reads of fills that the arguments come from. A stand-in would hide that."""
    found = (source for value in arguments.values() for source in value.sources if type(source) is Opaque)
    fed = (each for each in found if each.root == "message" or (each.call and each.call.operation.subject == "fills"))
    return tuple(sorted({each.call.site.place if each.call else ("", 0) for each in fed}))


def _is_address(atom: object) -> bool:
    """Whether it is a path, an HTTP verb, or SQL."""
    word = word_of(atom) if isinstance(atom, str | Text) else ""
    return (
        word.removeprefix("{}")[:1] == "/"
        or "://" in word
        or any(means(first, "request.verb") for first in word.split()[:1])
    )


def _is_telling(atom: object) -> bool:
    is_word = isinstance(atom, str) and " " not in atom
    return _is_address(atom) or (is_word and bool(status_of(word_of(atom)) or means(word_of(atom), "request.telling")))


def _site(run: Run, closure: Closure) -> Site:
    """The prelude has no lines of its own, and is cited where the project asks for it."""
    scope = closure.scope
    if closure.routine.module is None and scope and scope.parent and scope.frame:
        return scope.frame.site
    return closure.site or run.site()


def _recursion(run: Run, closure: Closure, arguments: Arguments) -> Frame | None:
    running = [frame for frame in run.machine.stack if frame.routine is closure.routine]
    linked = _linking_part(arguments)
    same = (frame for frame in running if frame.closure == closure and _linking_part(frame.arguments) == linked)
    if closure.routine.module is None and not any(linked):
        return None
    if is_request := any("outside" in frame.does for frame in running):  # one request can lead to another
        addresses = _addresses(arguments)
        same = (frame for frame in same if not addresses or _addresses(frame.arguments) == addresses)
    is_wrapper = closure.routine.module is None or any(_is_function(atom) for _, atom in linked)
    most = MOST_NESTED if is_wrapper or is_request else 2
    return next(same, running[-1] if len(running) >= most else None)


def _addresses(arguments: Arguments) -> set[object]:
    return {atom for atom in _atoms_in(arguments) if _is_address(atom)}


def _linking_part(arguments: Arguments) -> tuple[Any, ...]:
    named = [*enumerate(arguments.positional), *arguments.keywords]
    return tuple((name, atom) for name, value in named for atom in value.atoms if _is_code(atom))


def _is_code(atom: object) -> bool:
    return links(atom) or type(atom) is Arguments or (type(atom) is Opaque and _is_function(atom))


def _atoms_in(arguments: Arguments) -> list[object]:
    return [atom for value in arguments.values() for atom in value.atoms]


def _is_function(atom: object) -> bool:
    """Whether it is the project's function, or looks like a client's method that is handed over."""
    if not isinstance(atom, Opaque):
        return isinstance(atom, Closure)
    if not isinstance(atom.owner, Opaque) or atom.arguments is not None or atom.name.isupper():
        return False
    return atom.root == "package" or (atom.root == "unknown" and means(atom.owner.name, "call.client"))


def _stand_ins(routine: Routine, arguments: Arguments) -> Arguments:
    def general(position: int | str, value: Value) -> Value:
        kept = tuple(filter(_is_code, value.atoms))
        params = routine.function.params
        name = position if isinstance(position, str) else params[position].name if position < len(params) else ""
        stand_in = Opaque(None, name)
        stand_in.path, stand_in.label = (name,), f"%{position}"
        return Value(kept) if kept else Value((stand_in,), frozenset((stand_in,)))

    positional = tuple(general(*each) for each in enumerate(arguments.positional))
    return Arguments(
        positional,
        tuple((name, general(name, value)) for name, value in arguments.keywords),
        arguments.rest and ANYTHING,
    )


def specialised(frame: Frame, result: Value, arguments: Arguments) -> Value:
    """A shared frame's result, as one call gets it."""
    if not frame.shared:
        return result
    given = {f"%{name}": value for name, value in (*enumerate(arguments.positional), *arguments.keywords)}
    found = (given.get(atom.label) if isinstance(atom, Opaque) else None for atom in result.atoms)
    joined = join_all(value or Value((atom,)) for atom, value in zip(result.atoms, found, strict=True)) or result
    own = frozenset(source for source in result.sources if not _is_stand_in(source))
    return joined.tagged(own | computed(*arguments.values()).sources)


def _is_stand_in(source: object) -> bool:
    while isinstance(source, Opaque):
        if source.owner is None:
            return source.label[:1] == "%"
        source = source.owner
    return False


def makes_anew(frame: Frame) -> bool:
    """Whether two calls with the same arguments must be told apart: it returns a new component, or a new key."""
    if frame.result is None:
        return False
    for atom in frame.result.atoms:
        if isinstance(atom, Closure) and atom.scope is frame.scope is not None:
            return True
        if isinstance(atom, Opaque) and atom.root == "package" and atom in frame.made.values():
            return not any(getattr(source, "volatile", False) for source in frame.result.sources)
        if isinstance(atom, Obj) and atom.frame is frame and links(atom):
            return all(cell.owner is frame.scope for cell in atom.holders)
    return any(marks(part.sources, "fresh") for _, part in parts(frame.result, depth=1))


def _in_walk(run: Run, closure: Closure, arguments: Arguments) -> Frame | None:
    """The survey's frame serves, unless the ending under study reaches the callee."""
    assert run.walk
    surveyed = _surveyed(run, closure) or run.machine.frames.get((closure, arguments, None))
    given = arguments.values()
    is_reached = is_scratch(closure.scope) or any(map(is_touched, (*given, closure.this or ANYTHING)))
    if is_reached and surveyed and not surveyed.does and not is_scratch(closure.scope):
        # A function that only computes has nothing to show, unless it is given something definite.
        is_reached = any(is_touched(value) and not _is_vague(value) for value in (*given, closure.this or ANYTHING))
    if surveyed and (not is_reached or run.walk.budget < 0):
        for atom in (atom for value in given for atom in value.atoms if is_scratch(atom)):
            atom.rest = atom.rest or (None if atom.cells else ANYTHING)  # the callee may fill it
        return surveyed
    if run.walk.budget < 0:
        return None
    template = surveyed or next(iter(closure.routine.frames), None)
    frame = Frame(closure, arguments, _site(run, closure), True, resumes=template)
    if is_scratch(closure.scope) or any(
        isinstance(atom, Obj) and atom.scratch for value in given for atom in value.atoms
    ):
        return frame
    return run.machine.walk_frames.setdefault(
        (closure, arguments, template, run.walk.confirmed_by, run.walk.invents), frame
    )


def _surveyed(run: Run, closure: Closure) -> Frame | None:
    original = run.frame.resumes
    if original is None:
        return None
    by_pc: dict[int, list[Frame]] | None = original.made.get("callees")
    if by_pc is None:
        by_pc = original.made["callees"] = {}
        for event in original.events:
            if isinstance(event, Invoke):
                by_pc.setdefault(event.pc, []).append(event.callee)
    callees = [frame for frame in by_pc.get(run.pc, ()) if frame.routine is closure.routine]
    return next((frame for frame in callees if frame.closure == closure), callees[0] if callees else None)


def _is_vague(value: Value) -> bool:
    return any(atom is UNKNOWN or (isinstance(atom, Opaque) and atom.script is None) for atom in value.atoms)


def is_touched(value: Value, depth: int = 3) -> bool:
    return SIGN in value.sources or any(_holds_sign(atom, depth) for atom in value.atoms)


def _holds_sign(atom: Any, depth: int) -> bool:
    if isinstance(atom, Obj):
        held = (cell.value for cell in atom.cells.values() if cell.value)
        return atom.scratch and (
            atom.kind == "instance" or (depth > 0 and any(is_touched(each, depth - 1) for each in held))
        )
    if isinstance(atom, Closure):
        return is_scratch(atom.scope)
    if isinstance(atom, Arguments):
        return any(is_touched(value, depth) for value in atom.values())
    return isinstance(atom, Promise) and atom.studied
