"""Questions and answers as files, for an agent or a person: `NAME.txt` is answered by `NAME.json` beside it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from graphlens.errors import GraphlensError
from graphlens.project.writing import write_atomically
from graphlens.review.command import LONGEST_REPLY
from graphlens.review.file import Asked
from graphlens.review.questions import Question, name_of

#: What each question showed. With it an answer can be checked after other answers have changed what is left to ask.
INDEX = ".graphlens-questions"


def write_questions(questions: Sequence[Question], folder: Path) -> None:
    """Earlier questions that have no answer are removed. An answer never is."""
    is_ours = (folder / INDEX).exists()
    if folder.exists() and not is_ours and (not folder.is_dir() or any(folder.iterdir())):
        raise GraphlensError(f"{folder}: --questions takes a new or empty folder, or one that it has written before")
    index = {name_of(asked): asked for asked in _index(folder)} if is_ours else {}
    for name in [name for name in index if not (folder / f"{name}.json").exists()]:
        (folder / f"{name}.txt").unlink(missing_ok=True)
        del index[name]
    index |= {question.name: question.asked for question in questions}
    # The questions copy the source, so they stay out of git and out of the next analysis.
    files = {".gitignore": b"*\n", INDEX: msgspec.json.encode([index[name] for name in sorted(index)])}
    files |= {f"{question.name}.txt": question.text.encode() for question in questions}
    for name, content in files.items():
        if (folder / name).is_symlink():
            raise GraphlensError(f"{folder / name}: must be a file, not a link")
        write_atomically(folder / name, content)


def replies_in(folder: Path) -> Iterator[tuple[Asked, str, str]]:
    """What was asked, the question's text and the reply, for each question that has one."""
    for asked in _index(folder):
        question, reply = (folder / f"{name_of(asked)}{ending}" for ending in (".txt", ".json"))
        if reply.is_file():
            yield asked, _text(question) if question.is_file() else "", _text(reply)


def _text(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(LONGEST_REPLY)


def _index(folder: Path) -> list[Asked]:
    if not (folder / INDEX).is_file():
        raise GraphlensError(f"{folder}: has no questions; name the folder that --questions wrote")
    try:
        return msgspec.json.decode((folder / INDEX).read_bytes(), type=list[Asked])
    except msgspec.DecodeError as error:
        raise GraphlensError(f"{folder / INDEX}: is damaged ({error}); write the questions to a new folder") from error
