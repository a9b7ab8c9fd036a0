"""What a picture shows, before any format draws it."""

from __future__ import annotations

from dataclasses import dataclass, field

#: The light theme of `templates/theme.css`, for formats that have no style sheet.
COLOURS = {
    "ink": "#1b1f24",
    "soft": "#59616c",
    "line": "#98a0aa",
    "rule": "#dfe0da",
    "critical": "#c1272d",
    "warning": "#955800",
    "note": "#1f5fbf",
    "silence": "#7a3fc4",
}
TINTS = {"critical": "#fdf0ef", "warning": "#fdf6e7", "note": "#eef4fd", "silence": "#f6f0fd", "": "#ffffff"}


@dataclass(slots=True)
class Box:
    #: component, resource, mirror, folder or step
    kind: str
    #: The small line above the name.
    eyebrow: str
    name: str
    detail: str = ""
    #: A severity, "silence" or nothing.
    tone: str = ""
    #: The ids of the parts that it stands for.
    parts: list[str] = field(default_factory=list)
    #: The indexes of the findings that pass through it.
    findings: list[int] = field(default_factory=list)


@dataclass(slots=True)
class Arrow:
    #: Indexes of boxes.
    start: int
    end: int
    label: str = ""
    silent: bool = False
    #: Whether it also stands for a plain arrow that runs back.
    both: bool = False
    tone: str = ""
    #: How many edges it stands for. With none, it is a chain's leap between two parts that no edge joins.
    weight: int = 0
    findings: list[int] = field(default_factory=list)


@dataclass(slots=True)
class Lane:
    title: str
    tone: str
    boxes: range


@dataclass(slots=True)
class Picture:
    title: str
    boxes: list[Box] = field(default_factory=list)
    arrows: list[Arrow] = field(default_factory=list)
    lanes: list[Lane] = field(default_factory=list)
    #: Lines under the title: how to read the picture, and what it leaves out.
    captions: list[str] = field(default_factory=list)
    #: Under the picture: the severity, title and silence of each chain, numbered from 1.
    legend: list[tuple[str, str, str]] = field(default_factory=list)
