"""Where a cell is kept, by what names it goes, and whether it lasts."""

from __future__ import annotations

from graphlens.source.facts.program import ACCOUNT
from graphlens.source.flow import heap
from graphlens.source.flow.events import Frame, Write
from graphlens.source.flow.storage import FILES
from graphlens.source.flow.values import ELEMENT, KEY, Cell, Obj, Opaque, Sources, is_data
from graphlens.source.models import EFFECTS
from graphlens.source.words import means


def holders(cell: Cell) -> list[Cell]:
    """A cell, then the cell that holds its owner, and so on up to a variable or a component's field."""
    chain = [cell]
    while len(chain) < 8 and (outer := _holder(chain[-1])) and outer not in chain:
        chain.append(outer)
    return chain


def _holder(cell: Cell) -> Cell | None:
    owner = cell.owner
    if isinstance(cell, Opaque) and cell.holder:
        return cell.holder
    if isinstance(owner, Opaque):
        return owner
    if owner is None or owner.kind in ("scope", "class", "table") or _is_component(owner):
        return None
    lasting = [each for each in owner.holders if not isinstance(each.owner, Obj) or heap.is_lasting(each.owner)]
    return min(lasting or owner.holders, key=_is_variable, default=None)


def _is_component(obj: Obj) -> bool:
    """A class that only wraps one collection goes by the name of whatever holds it."""
    return obj.kind == "instance" and not is_data(obj) and sum(bool(cell.value) for cell in obj.cells.values()) > 1


def _is_variable(cell: Cell) -> bool:
    return isinstance(cell.owner, Obj) and cell.owner.kind == "scope" and cell.owner.parent is not None


def in_table(cell: Cell) -> bool:
    return isinstance(cell.owner, Obj) and cell.owner.kind == "table"


def is_from_storage(sources: Sources) -> bool:
    return any(isinstance(source, Opaque) and source.root == "stored" for source in sources)


def names_of(cell: Cell) -> list[str]:
    """The names that a cell goes by, its own first."""
    names = []
    for each in holders(cell):
        names.append(each.name.partition("%")[0])
        if isinstance(each.owner, Obj) and (in_table(each) or is_data(each.owner)):
            names.append(each.owner.name)
    return [name for name in dict.fromkeys(names) if name and name not in (ELEMENT, KEY, FILES) and not name.isdigit()]


def home_of(cell: Cell, written: str) -> Cell:
    """The cell that stands for a mirror. One record of state holds several, but one collection of records is one."""
    chain = holders(cell)
    keyed = [position for position, each in enumerate(chain[:-1]) if each.name == ELEMENT]
    home = next((each for each in chain[keyed[-1] + 1 if keyed else 0 :] if each.name != ELEMENT), chain[-1])
    home = home.holder if isinstance(home, Opaque) and home.holder else home
    if isinstance(home.owner, Obj) and in_table(home):
        name = written if home.owner.name == FILES else ELEMENT  # a file goes by the variable that it is read into
        return home.owner.cells.setdefault(name, Cell(home.owner, name, volatile=True))
    return home


def lasts(write: Write) -> bool:
    """Whether what is written outlives the call, or the pass of the loop, that writes it."""
    owner = write.cell.owner
    if isinstance(owner, Opaque):
        top = holders(write.cell)[-1]
        is_given = not isinstance(top, Opaque) or top.arguments is None or top.root == "stored"
        return owner.root in ("unknown", "stored") and is_given
    if owner is None:  # a local that a loop carries
        loop = write.instruction.loop
        return loop is not None and not any(means(name, "call.retry") for name in loop.carried) and _trades(write.frame)
    if owner.frame is None or heap.is_lasting(owner):
        return True
    keepers = (cell.owner for cell in holders(write.cell)[1:])
    owner = next((each for each in keepers if isinstance(each, Obj) and each.kind == "instance"), owner)
    if owner.frame is None:
        return True
    if not _trades(owner.frame) and (
        owner.kind != "record" or _is_above(owner.frame, write.frame.resumes or write.frame, 5)
    ):
        return False  # a function that only computes is adding up its own result
    frame = write.frame.resumes or write.frame
    if owner.frame is frame:
        loops = write.instruction.loops()
        return bool(loops) and owner.site.line < loops[-1].line and owner.kind != "list"
    return _is_above(owner.frame, frame, 5) or (is_data(owner) and not _is_above(frame, owner.frame, 1))


def _trades(frame: Frame) -> bool:
    surveyed = frame.resumes or frame
    return not surveyed.does.isdisjoint((*EFFECTS, "receive")) or (
        not surveyed.does.isdisjoint(ACCOUNT) and "endless" in surveyed.made
    )


def _is_above(upper: Frame, frame: Frame, depth: int) -> bool:
    frames = {frame}
    for _ in range(depth):
        frames = {call.frame for each in frames for call in each.callers[:8]}
        if upper in frames:
            return True
    return False
