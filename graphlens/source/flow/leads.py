"""Which of the functions that nothing has called are worth running, to judge by the names in them."""

from __future__ import annotations

import re

import msgspec

from graphlens.source.flow.machine import Machine
from graphlens.source.flow.values import Routine
from graphlens.source.words import means, split

#: The packed size up to which a function is run whatever it names. A setter can link, and a handler can write.
SMALL = 1500
_NAME = re.compile(rb"[A-Za-z_#][A-Za-z0-9_]*")


def _names(routine: Routine) -> tuple[int, set[bytes]]:
    packed = msgspec.msgpack.encode(routine.function)
    return len(packed), set(_NAME.findall(packed))


def names_that_lead_out(machine: Machine) -> set[bytes]:
    """The names of the calls that could act on a venue or hear from one, and of all functions that name such a name."""
    routines = {each: _names(each)[1] for each in machine.closures if each.module in machine.relevant}
    could_act = machine.models.effect_names(machine.modules.packages)
    named = set[bytes]().union(*routines.values())
    words = {name: name.decode() for name in named}
    leading = {name for name, word in words.items() if could_act(word) and not means(word, "call.common")}
    leading |= {name for name, word in words.items() if means(word, "trigger.leads")}
    while found := [each for each, names in routines.items() if not names.isdisjoint(leading)]:
        for routine in found:
            del routines[routine]
            leading.add(routine.name.encode())
    return leading


def is_self_test(routine: Routine) -> bool:
    """A test that stands in the module which it tests."""
    is_free = routine.owner is None and not (routine.function.params or routine.registration)
    return is_free and split(routine.function.name)[:1] == ("test",)


def is_worth_entering(machine: Machine, routine: Routine, leading: set[bytes]) -> bool:
    if is_self_test(routine):
        return False
    size, names = _names(routine)
    if routine.module not in machine.relevant:
        return bool(routine.owner and routine.owner.blueprint and routine.owner.blueprint.instances) and size < SMALL
    return size < SMALL or bool(routine.registration) or not names.isdisjoint(leading)
