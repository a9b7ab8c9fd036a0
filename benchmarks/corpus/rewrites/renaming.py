"""Gives the project's own names meaningless ones.

There are no types here, so names are judged by their spelling across the project. One is kept wherever the outside
world may know it: a library's name, a key of a record that is passed on, a member of a class that extends a library's,
a member that is looked up on an object of unknown class, or a name that a string spells.
"""

from __future__ import annotations

import builtins
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath
from random import Random

from tree_sitter import Node

from benchmarks.corpus.rewrites.editing import (
    CALLS,
    CLASSES,
    FUNCTIONS,
    MEMBERS,
    Edit,
    Source,
    around,
    below,
    has_child,
    part,
    text,
)
from benchmarks.corpus.rewrites.records import rename_keys
from benchmarks.corpus.rewrites.scopes import (
    IMPORTS,
    SHORTHANDS,
    bound_by,
    class_of,
    imported,
    last_name,
    names_in,
    parameters,
    variables,
)

_SELVES = {"self", "cls", "this", "super", "super()"}
#: What the language or a host looks up by name.
_RESERVED = {*dir(builtins), *_SELVES, "constructor", "then", "toJSON", "toString", "valueOf", "next", "default", "_"}
_RESERVED |= {"fetch", "crypto", "process", "console", "module", "exports", "require", "window", "document", "URL"}
_RESERVED |= {"Error", "Request", "Response", "WebSocket", "Event", "Buffer", "Record", "message", "name", "args"}
_RESERVED |= {"GET", "POST", "PUT", "PATCH", "DELETE", "handler", "lambda_handler", "Meta", "Config"}
#: Bases that call no method of a subclass and store none of its fields.
_INERT = {"ABC", "Protocol", "Generic", "object", "Exception", "RuntimeError", "ValueError", "Error", "EventEmitter"}
_PLAIN_DECORATORS = re.compile(r"@(?:\w+\.)?(?:staticmethod|classmethod|property|setter|abstractmethod|dataclass)\b")
_DECLARATIONS = {"method_definition", "method_signature", "abstract_method_signature", "public_field_definition"}
_PARAMETERS = {"required_parameter", "optional_parameter"}


class _Names:
    """Sorts each occurrence of a name into variables and members, and notes the names that must stay."""

    def __init__(self, sources: list[Source]) -> None:
        self.variables: list[tuple[Source, Node]] = []
        self.members: list[tuple[Source, Node]] = []
        self.kept_variables, self.kept_members = set(_RESERVED), set(_RESERVED)
        self.declared: set[str] = set()
        #: Names that are a variable and a member at once, such as a dataclass's fields.
        self.linked: set[str] = set()
        self._modules = {each.partition(".")[0] for source in sources for each in PurePosixPath(source.name).parts}
        self._definitions: dict[str, list[Node]] = defaultdict(list)
        #: For each name, whether each thing that it is said to hold is of one of the project's classes.
        self._holds: dict[str, set[bool]] = defaultdict(set)
        self._bound = {text(name) for source in sources for node in source.nodes for name in bound_by(node)}
        self._strings = {text(node)[1:-1] for source in sources for node in source.find("string")}
        for source in sources:
            for node in source.find(*FUNCTIONS, *CLASSES, "interface_declaration"):
                self._definitions[text(part(node, "name"))].append(node)
        self._classes = {
            name for name, nodes in self._definitions.items() if name and all(n.type not in FUNCTIONS for n in nodes)
        }
        for source in sources:
            self._note_holders(source)
        for source in sources:
            self._read(source)
        self.kept_members |= self._strings
        both = self.linked & (self.kept_members | self.kept_variables)
        self.kept_members |= both
        self.kept_variables |= both

    def _note_holders(self, source: Source) -> None:
        kinds = ("assignment", "assignment_expression", "variable_declarator", "public_field_definition")
        for node in source.find(*kinds, *_PARAMETERS, "typed_parameter", "typed_default_parameter"):
            name = last_name(part(node, "left", "name", "pattern") or node.named_children[0])
            value = part(node, "right", "value")
            if annotation := part(node, "type"):
                words = set(re.findall(r"\w+", text(annotation))) - {"Optional", "None", "null", "undefined"}
                self._holds[name].add(bool(words) and words <= self._classes)
            elif value and value.type in (*CALLS, "new_expression", "await", "await_expression"):
                self._holds[name].add(last_name(part(value, "function", "constructor")) in self._classes)

    def _is_own(self, receiver: Node | None) -> bool:
        name = last_name(receiver)
        return name in _SELVES or name in self._classes or self._holds.get(name) == {True}

    def _is_framed(self, definition: Node | None) -> bool:
        """Whether a library may look up its members or parameters by name."""
        if definition is None or definition.parent is None:
            return False
        decorators = [each for each in (*definition.parent.children, *definition.children) if each.type == "decorator"]
        if definition.parent.type != "class_body" and not all(_PLAIN_DECORATORS.match(text(d)) for d in decorators):
            return True
        heritage = [each for each in definition.children if each.type in ("argument_list", "class_heritage")]
        bases = {last_name(each) for clause in heritage for each in variables(clause)}
        return not bases <= self._classes | _INERT | {"abc", "typing"}

    def _read(self, source: Source) -> None:
        bound = {text(name) for node in source.nodes for name in bound_by(node) if not self._is_member(source, name)}
        own, modules = self._imports(source)
        takes_all = bool(source.find("wildcard_import"))
        for node in variables(source.root):
            if self._is_member(source, node):
                self._declare(source, node, class_of(node.parent or node))
            elif _is_module_path(node):
                continue
            elif text(node) in bound | own:
                self.variables.append((source, node))
                self._note_variable(source, node)
            elif takes_all:
                self.kept_variables.add(text(node))
        for node in source.find(*MEMBERS, "nested_type_identifier"):
            self._note_lookup(source, node, modules)
        for node in source.find("property_identifier", "private_property_identifier", *SHORTHANDS):
            if node.parent and node.parent.type in _DECLARATIONS and node.parent.parent.type != "object":
                self._declare(source, node, class_of(node))
            elif node.parent and node.parent.type not in MEMBERS:
                self.kept_members.add(text(node))
        for node in source.find("call"):
            self._note_keywords(source, node)

    def _is_member(self, source: Source, node: Node) -> bool:
        """Whether a Python identifier names what its class's body defines."""
        parent = node.parent
        is_title = parent is not None and parent.type in FUNCTIONS | CLASSES and part(parent, "name") == node
        holder = class_of(parent if parent and is_title else node) if source.is_python else None
        if holder is None or around(node, {"type"}):
            return False
        if is_title or (parent is not None and node in bound_by(parent)):
            return True
        own = (
            part(each, "definition") or each.children[0]
            for each in part(holder, "body").named_children
            if each.children
        )
        if text(node) in {text(part(each, "name", "left") or part(each.parent, "name")) for each in own}:
            self.kept_members.add(text(node))
            self.kept_variables.add(text(node))
        return False

    def _declare(self, source: Source, node: Node, holder: Node | None) -> None:
        self.members.append((source, node))
        self.declared.add(text(node))
        if self._is_framed(holder) and not text(node).startswith(("_", "#")):
            self.kept_members.add(text(node))
        if node.parent and node.parent.type == "assignment":
            self.linked.add(text(node))

    def _imports(self, source: Source) -> tuple[set[str], set[str]]:
        """The names that a file takes from the project's other files, and those that stand for whole files."""
        own, modules = set(), set()
        for node in source.find(*IMPORTS, "export_statement"):
            if node.type == "export_statement" and not part(node, "source"):
                continue
            path = text(part(node, "source", "module_name", "name")).strip("'\"")
            is_own = path.startswith((".", "@/", "~/")) or re.split(r"[./ ]", path.lstrip("@"))[0] in self._modules
            names = {text(each) for each in below(node) if each.type == "identifier" and not _is_module_path(each)}
            whole = set(imported(node)) if node.type == "import_statement" and source.is_python else set()
            whole |= {text(each.children[-1]) for each in below(node) if each.type == "namespace_import"}
            whole |= (
                names if source.is_python and not names.isdisjoint(self._modules - set(self._definitions)) else set()
            )
            modules |= whole if is_own else set()
            self.kept_variables |= whole if is_own else names | whole
            self.kept_variables |= names - self._bound
            own |= names if is_own else set()
        return own, modules

    def _note_variable(self, source: Source, node: Node) -> None:
        name, parent, function = text(node), node.parent, around(node, FUNCTIONS)
        is_title = parent is not None and part(parent, "name") == node and parent.type in FUNCTIONS | CLASSES
        if name in self._strings and (is_title or function is None):
            self.kept_variables.add(name)
        if parent and parent.type in _PARAMETERS and has_child(parent, "accessibility_modifier", "readonly"):
            self.linked.add(name)
            self.declared.add(name)
        if source.is_python and function and self._is_framed(function) and name in parameters(function):
            self.kept_variables.add(name)
        declarator = around(node, {"variable_declarator"}) if node.type in SHORTHANDS else None
        if re.match(r"(?:await )?(?:require|import)\(", text(part(declarator, "value"))):
            self.kept_variables.add(name)

    def _note_lookup(self, source: Source, node: Node, modules: set[str]) -> None:
        receiver, name = part(node, "object", "module"), part(node, "attribute", "property", "name")
        if name is None:
            return
        if text(receiver).partition(".")[0] in modules or node.type == "nested_type_identifier":
            self.kept_variables.add(text(name))
            self.kept_members.add(text(name))
        elif not self._is_own(receiver):
            self.kept_members.add(text(name))
        elif text(receiver) in _SELVES and _is_assigned(node):
            self._declare(source, name, around(node, CLASSES))
        else:
            self.members.append((source, name))

    def _note_keywords(self, source: Source, call: Node) -> None:
        callee, arguments = part(call, "function"), part(call, "arguments").named_children
        keywords = [part(each, "name") for each in arguments if each.type == "keyword_argument"]
        accepted = [_accepted(each) for each in self._definitions.get(last_name(callee), ())]
        is_own = callee.type == "identifier" or self._is_own(part(callee, "object"))
        is_outside = not accepted and callee.type == "attribute"
        hands_on = any(last_name(each) in self._definitions for each in arguments)
        if has_child(part(call, "arguments"), "dictionary_splat"):
            self.kept_variables.update(*accepted)
        for keyword in keywords:
            if accepted and is_own and all(text(keyword) in each for each in accepted):
                self.variables.append((source, keyword))
            elif hands_on or not is_outside:
                self.kept_variables.add(text(keyword))


def _accepted(definition: Node) -> set[str]:
    """The keywords that a function or a class takes."""
    if definition.type in FUNCTIONS:
        return set(parameters(definition))
    members = [node for node in below(definition) if class_of(node) == definition]
    start = next((each for each in members if text(part(each, "name")) == "__init__"), None)
    fields = {text(name) for each in members if each.type == "assignment" for name in names_in(part(each, "left"))}
    return set(parameters(start)) if start else fields


def _is_assigned(node: Node) -> bool:
    target = node.parent if node.parent and node.parent.type == "pattern_list" else node
    return part(target.parent, "left") == target and "assignment" in target.parent.type


def _is_module_path(node: Node) -> bool:
    dotted = node.parent
    if dotted is None or dotted.type != "dotted_name" or not (statement := around(node, IMPORTS)):
        return False
    path = part(statement, "module_name")
    return path is None or node.end_byte <= path.end_byte


def meaningless_names(sources: list[Source], random: Random) -> Iterator[Edit]:
    """Rename the project's own variables, fields, functions and classes."""
    names = _Names(sources)
    chosen = [(source, node) for source, node in names.variables if text(node) not in names.kept_variables]
    own_members = names.declared - names.kept_members
    chosen += [(source, node) for source, node in names.members if text(node) in own_members]
    yield from _rename(chosen, random)
    yield from rename_keys(sources, random)


def rename_locals(sources: list[Source], random: Random) -> Iterator[Edit]:
    """Rename only the variables that no function shares with its callers."""
    names = _Names(sources)
    shared = names.kept_variables | {text(node) for _, node in names.variables if not around(node, FUNCTIONS)}
    for function in (each for source in sources for each in source.find(*FUNCTIONS)):
        shared.update(parameters(function), [text(part(function, "name"))])
    return _rename([(source, node) for source, node in names.variables if text(node) not in shared], random)


def _rename(chosen: list[tuple[Source, Node]], random: Random) -> Iterator[Edit]:
    spellings = sorted({text(node) for _, node in chosen})
    numbers = dict(zip(spellings, random.sample(range(len(spellings)), len(spellings)), strict=True))
    for source, node in chosen:
        old = text(node)
        letters = old.lstrip("_#")
        if letters and not old.endswith("__"):
            new = f"{old.removesuffix(letters)}{'Q' if letters[0].isupper() else 'q'}x{numbers[old]}"
            yield source.replace(node, f"{old}: {new}" if node.type in SHORTHANDS else new)
