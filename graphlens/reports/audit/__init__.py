"""An audit in each of its formats."""

from __future__ import annotations

from itertools import count
from pathlib import Path

from graphlens.audit.results import Audit
from graphlens.errors import GraphlensError
from graphlens.project.files import display_name
from graphlens.reports.audit.json_v1 import audit_json
from graphlens.reports.audit.markdown import audit_markdown
from graphlens.reports.audit.text import audit_text, gate_text
from graphlens.reports.serial import to_json


def render_audit(audit: Audit, format: str, stage: str | None = None, folder: Path = Path()) -> str:
    """`folder` is where the report will lie."""
    if format == "json":
        return to_json(audit_json(audit, stage))
    if format == "markdown":
        return audit_markdown(audit, folder)
    return gate_text(audit, stage) if stage else audit_text(audit)


def save_audit(audit: Audit) -> Path:
    """Write the report under the day's name, or under the first that is free."""
    folder = audit.folder / "research"
    if not folder.resolve().is_relative_to(audit.folder):
        raise GraphlensError(f"{display_name(folder)}: is a link that leads out of the executor")
    content = (audit_markdown(audit, folder) + "\n").encode(errors="replace")
    names = (f"audit-{audit.as_of.date()}{f'-{number}' if number > 1 else ''}.md" for number in count(1))
    try:
        folder.mkdir(exist_ok=True)
        while True:
            path = folder / next(names)
            try:
                with path.open("xb") as stream:
                    stream.write(content)
                return path
            except FileExistsError:
                continue
    except OSError as error:
        raise GraphlensError(f"{display_name(folder)}: cannot be written: {error.strerror}") from error
