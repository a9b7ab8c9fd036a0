"""Lists the source that was not read, or not whole, and tells a gap from what is harmless."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from pathlib import PurePosixPath

from graphlens.findings import Gap
from graphlens.project.files import File, Project
from graphlens.project.scripts import script_in, shebang_language
from graphlens.source import signs
from graphlens.source.modules import Module, Modules
from graphlens.source.selection import is_generated, is_named_like_test, is_source

_TO_HAVE_IT_READ = "Name the file to have it read, or exclude it"
_NOTHING_TO_FOLLOW = "no call that moves money was recognised in the source, so there was nothing to follow"
_DEFINES = re.compile(r"\b(?:def|function|class|lambda)\b|=>")
_FUNCTION = re.compile(
    r"\b(?:def|function) (\w+)|\b(\w+) *= *(?:async *)?\(.*=>|^\s*(?:\w+ )*(?!if|for|while|switch|catch)(\w+)\(.*\{$"
)


class _OrderPath:
    """The modules that show a sign of orders, those that import them, and their helpers. It is worked out on use."""

    def __init__(self, project: Project, modules: Modules) -> None:
        self._project, self._modules = project, modules
        self.text = cache(signs.text_of)

    def why(self, file: File) -> str:
        """Why a file may lie on the order path, or "" where it is harmless."""
        text = self.text(file.path)
        if sign := signs.first_sign(text):
            return f"it has `{sign.words}`"
        imports = sorted(signs.imports_in(text))
        if venue := next(filter(self._is_venue, imports), None):
            return f"it imports {venue}"
        if used := next((each for each in imports if _last_name(each) in self._names), None):
            return f"it imports {used}, which leads to orders"
        users = self._modules.importers_of(file) if _DEFINES.search(text) or not text else []
        user = next((each for each in users if each in self._users), None)
        return f"{user.name} imports it on the way to an order" if user else ""

    @cached_property
    def _is_venue(self) -> Callable[[str], bool]:
        from graphlens.source.models import load_models

        return load_models(self._project.settings).is_venue

    @cached_property
    def _acting(self) -> set[Module]:
        return {
            module
            for module in self._modules.all
            if any(map(self._is_venue, module.outline.specifiers)) or signs.first_sign(self.text(module.path))
        }

    @cached_property
    def _names(self) -> set[str]:
        """The names by which the modules that lead to orders are imported."""
        leading = _closure(self._acting, self._modules.importers)
        return {
            each.path.parent.name if each.path.stem in ("index", "__init__") else each.path.stem for each in leading
        }

    @cached_property
    def _users(self) -> set[Module]:
        imported: dict[Module, list[Module]] = {}
        for module, importers in self._modules.importers.items():
            for importer in importers:
                imported.setdefault(importer, []).append(module)
        return _closure(self._acting, imported)


def _last_name(specifier: str) -> str:
    return PurePosixPath(specifier).name.partition(".")[0] if "/" in specifier else specifier.rpartition(".")[2]


def _closure(start: Iterable[Module], leads_to: dict[Module, list[Module]]) -> set[Module]:
    reached, pending = set(start), list(start)
    while pending:
        pending += (further := [each for each in leads_to.get(pending.pop(), ()) if each not in reached])
        reached.update(further)
    return reached


def account_for(project: Project, modules: Modules) -> None:
    """Say what became of each file of source that was not analysed whole."""
    path = _OrderPath(project, modules)
    for file, line, reason in modules.problems:
        is_library = not line and is_generated(file) and not modules.importers_of(file)
        why = "" if is_library else path.why(file) if path.text(file.path) or line else "its text is unknown"
        if why:
            project.gap(file, f"{reason}; {why}", line)
        else:
            project.unread(file, reason, line)
    for file in modules.unused_tests:
        text = path.text(file.path)
        # A trial that only reads from a venue imports the same modules, so its imports say little.
        is_trial = is_named_like_test(file, by_folder_only=True) or file.path.name.lower().startswith("test")
        if _is_program(file, text) and (signs.first_sign(text) or not is_trial) and (why := path.why(file)):
            project.gap(file, f"named like a test, but it is a program, and {why}. {_TO_HAVE_IT_READ}")
    _account_for_hidden(project, modules, path)
    _account_for_other_languages(project)


def _account_for_hidden(project: Project, modules: Modules, path: _OrderPath) -> None:
    originals = {module.path.name: module.path for module in modules.all}
    for file in modules.unused_hidden:
        original = originals.get(file.path.name)
        is_copy = original is not None and path.text(original) == path.text(file.path)
        if not (is_copy or is_generated(file) or is_named_like_test(file)) and (why := path.why(file)):
            project.gap(file, f"{project.hidden[file]}, and {why}. {_TO_HAVE_IT_READ}")


def _is_program(file: File, text: str) -> bool:
    """Helpers of tests lie in their folder and are imported. A program is started, and tests nothing."""
    if (
        signs.has(text, "test")
        or file.path.stem == "conftest"
        or re.search(r"\.(?:test|spec|stories)\.", file.path.name)
    ):
        return False
    is_script = file.suffix != ".py" and not re.search(r"\bexports?\b", text)
    return is_script or signs.has(text, "program") or not is_named_like_test(file, by_folder_only=True)


def _account_for_other_languages(project: Project) -> None:
    languages, snippets = signs.listed("languages"), signs.listed("snippets")
    skipped = Counter[str]()
    for file in project.files:
        suffix = file.suffix or shebang_language(file.path)
        if suffix not in languages | snippets or is_source(file):
            continue
        skipped.update([suffix] if suffix in languages and not file.named else [])
        is_own = file.named or not (is_generated(file) or is_named_like_test(file))
        text = signs.text_of(file.path) if is_own else ""
        if sign := signs.first_sign(_scripts_of_page(text) if suffix.startswith(".htm") else text):
            project.gap(file, f"graphlens does not read {suffix} source, and it has `{sign.words}`")
    if skipped:
        listed = ", ".join(f"{number:,} {suffix}" for suffix, number in sorted(skipped.items()))
        project.coverage.notes.append(f"Source in languages that graphlens does not read was skipped: {listed}.")


def _scripts_of_page(text: str) -> str:
    """Only its scripts can act. Its text, and data such as that of our own reports, may quote any code."""
    return script_in(text, ".vue").text if signs.first_sign(text) else ""


def nothing_to_follow(project: Project, modules: Modules) -> None:
    """Source with no recognised effect is a gap, whatever was followed in a document or a ledger."""
    others = [file for file in project.files if file.suffix in signs.listed("languages")]
    if not (modules.all or modules.problems or others) or any(gap.input == "source" for gap in project.coverage.gaps):
        return
    found = []
    for module in modules.all:
        text = signs.text_of(module.path)
        if sign := signs.first_sign(text):
            reason = f"`{sign.words}` may move money, and no call that does was recognised"
            found.append(Gap(module.name, sign.line, reason, _declaration(text, sign)))
    example = _declaration("", signs.Sign(0, "")) if modules.all else ""
    project.coverage.gaps += found or [Gap("", 0, _NOTHING_TO_FOLLOW, example)]


def _declaration(text: str, sign: signs.Sign) -> str:
    """Declares the function that the sign seems to stand in."""
    heads = (_FUNCTION.search(line[:300]) for line in reversed(text.split("\n")[: sign.line]))
    name = next((head[head.lastindex or 0] for head in heads if head), "Client.method")
    kind = "cancel" if "cancel" in f"{name} {sign.words}".lower() else "submit"
    return f'[source.effects]\n{json.dumps(name)} = "{kind}"'
