"""The lines that a question leaves out: comments, docstrings and most of the logging. They are a third of many bots."""

from __future__ import annotations

import re

_STRING = r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*\""""
_PYTHON = re.compile(
    rf"""(?P<long>"{{3}}(?:\\.|[^\\])*?"{{3}}|'{{3}}(?:\\.|[^\\])*?'{{3}})|(?P<comment>#[^\n]*)|{_STRING}""", re.S
)
_SCRIPT = re.compile(rf"(?P<comment>//[^\n]*|(?<![^\s;{{(,])/\*.*?\*/)|(?P<long>`(?:\\.|[^`\\])*`)|{_STRING}", re.S)
_LOGS = re.compile(
    r"\s*(?:print|(?:\w+\.)*(?:console|_?log|_?logger|logging)\.(?:log|debug|info|success|warn|warning|error|exception))\(",
    re.IGNORECASE,
)
_CALL = re.compile(r"\bawait\b|\.(?:pop|shift)\(")
#: A log statement that seems longer than this was misread, and stays.
LONGEST_LOG = 30


def idle_lines(lines: list[str], *, is_python: bool) -> set[int]:
    """Their numbers, blank lines included. A log statement that starts a block keeps its first line.

    Strings and comments are told by patterns, not by a parser, so a quote inside a regular expression can mislead it.
    """
    bare = _bare("\n".join(lines), is_python).split("\n")
    idle = {number for number, line in enumerate(bare, 1) if not line.strip()}
    before = ""
    for number, line in enumerate(bare, 1):
        if number in idle:
            continue
        if _LOGS.match(line) and (length := _length_of_call(bare[number - 1 : number - 1 + LONGEST_LOG])):
            stands_alone = not before.endswith((":", "{", ">", "else", "(", ",")) and (is_python or before[-1:] != ")")
            idle.update(range(number if stands_alone else number + 1, number + length))
        before = line.strip() if number not in idle and not _LOGS.match(line) else ";"
    return idle


def _bare(text: str, is_python: bool) -> str:
    """Each line with its comments and docstrings taken out, and an `x` for each line of any other string."""

    def replacement(match: re.Match[str]) -> str:
        breaks = match[0].count("\n")
        if match["comment"]:
            return "\n" * breaks
        if is_python and match["long"]:
            above = text[max(match.start() - 200, 0) : match.start()]
            if re.search(r"(?::\s*\n|\A)\s*\Z", above):
                return "\n" * breaks
        return "x" + "\nx" * breaks + (" await" if "await " in match[0] and not is_python else "")

    return (_PYTHON if is_python else _SCRIPT).sub(replacement, text)


def _length_of_call(lines: list[str]) -> int:
    """How many lines the call takes. 0 if it does more than log, or anything else follows it on its last line."""
    depth = 0
    for length, line in enumerate(lines, 1):
        if _CALL.search(line):
            return 0
        for column, character in enumerate(line):
            depth += {"(": 1, ")": -1}.get(character, 0)
            if character == ")" and not depth:
                return 0 if line[column + 1 :].strip(" ;") else length
    return 0
