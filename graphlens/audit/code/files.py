"""Writes to files: what is written, to which name, and whether it is appended."""

from __future__ import annotations

from dataclasses import dataclass

from graphlens.audit.code.executor import Executor
from graphlens.audit.code.values import Slice, given
from graphlens.audit.knowledge import named
from graphlens.source.view import Op, Ref, Site


@dataclass(eq=False)
class FileWrite:
    site: Site
    content: list[Ref]
    #: What names the file and says how it is opened.
    address: Slice

    @property
    def appends(self) -> bool:
        modes = (text.rstrip("+btx") for text in self.address.texts)
        return named(self.site.instruction.name, "appends") or "a" in modes

    @property
    def is_log(self) -> bool:
        return named(self.site.frame.name, "logs") or self.address.has_name("log_file")


def is_exclusive(address: Slice) -> bool:
    """Whether opening a file so fails where it exists."""
    return "O_EXCL" in address.names or any(text.rstrip("+bt") in ("x", "wx", "ax") for text in address.texts)


def file_writes(executor: Executor) -> list[FileWrite]:
    found = (_write_at(executor, site) for site in executor.sites(executor.possible.frames, Op.CALL))
    return [write for write in found if write]


def _write_at(executor: Executor, site: Site) -> FileWrite | None:
    frame, call = site
    called = frame.library.get(call.index)
    operation = called.operation if called else None
    is_store = operation is not None and operation.kind == "store" and operation.fixed.get("medium") == "file"
    if not (is_store or named(call.name, "writes")) or (operation and operation.fixed.get("verb") == "delete"):
        return None
    at = operation.parameters.index("value") if operation and "value" in operation.parameters else 0
    arguments, receiver = given(site), frame.code.receiver(call)
    others = [*arguments[:at], *arguments[at + 1 :], *([Ref(frame, receiver)] if receiver >= 0 else [])]
    address = executor.values.slice(*others, past_state=True)
    return FileWrite(site, arguments[at : at + 1], address) if is_store or address.has_name("opens") else None
