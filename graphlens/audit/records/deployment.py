"""What restarts the executor's processes, as its deployment files say."""

from __future__ import annotations

import re
from pathlib import Path

from graphlens.audit.knowledge import table
from graphlens.audit.records.shelf import LARGEST_TEXT, Shelf
from graphlens.errors import GraphlensError
from graphlens.sensitivity.lab_files import dig, read_lab_file

_COMPOSE = re.compile(r"(docker-)?compose.*\.ya?ml")


def state_supervisors(shelf: Shelf) -> None:
    known = [(re.compile(each["file"], re.IGNORECASE), each) for each in table("records")["supervisors"]]
    for path in shelf.paths:
        if _COMPOSE.fullmatch(path.name):
            _state_services(shelf, path)
        elif (
            kinds := [each for name, each in known if name.fullmatch(path.name)]
        ) and path.stat().st_size < LARGEST_TEXT:
            lines = [line[:500] for line in shelf.lines(path)]
            for kind in kinds:
                found = _first(kind["line"], lines)
                if found and not ("unless" in kind and _first(kind["unless"], lines)):
                    shelf.state("Supervisor", shelf.cite(path, found), name=kind["name"])


def _first(pattern: str, lines: list[str]) -> int:
    matches = re.compile(pattern, re.IGNORECASE).fullmatch
    return next((number for number, line in enumerate(lines, 1) if matches(line)), 0)


def _state_services(shelf: Shelf, path: Path) -> None:
    """A database that is restarted says nothing of the executor, so the service must be one of the project's own."""
    try:
        file = read_lab_file(path)
    except GraphlensError:
        return  # Compose has tags of its own, which a safe loader refuses
    services = file.get("services")
    for name, service in services.items() if isinstance(services, dict) else ():
        policy = dig(service, ["restart"]) or dig(service, ["deploy", "restart_policy", "condition"])
        image = str(dig(service, ["image"]) or "")
        is_own = dig(service, ["build"]) or re.search(r"bot|trad|executor|collect|^(node|python)\b", image)
        if is_own and isinstance(policy, str) and policy not in ("no", "none"):
            shelf.state("Supervisor", shelf.cite_place(file.place("services", name, "restart")), name="Docker Compose")
