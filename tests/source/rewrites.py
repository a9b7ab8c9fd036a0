"""Changes to source that keep its meaning. Each yields edits, as (first byte, end byte, new text)."""

import re
from pathlib import PurePosixPath

import tree_sitter_python
import tree_sitter_typescript
from tree_sitter import Language, Parser

PYTHON = Parser(Language(tree_sitter_python.language()))
TYPESCRIPT = Parser(Language(tree_sitter_typescript.language_typescript()))
FUNCTIONS = {
    "function_definition",
    "function_declaration",
    "function_expression",
    "arrow_function",
    "method_definition",
}
JUMPS = {"return_statement", "break_statement", "continue_statement", "yield", "yield_expression"}
BINDINGS = {"variable_declarator": "name", "for_in_statement": "left", "assignment": "left", "for_statement": "left"}
#: A name in one of these is also known elsewhere, or doubles as a key.
SHARED = re.compile(r"import|parameter|global_statement|shorthand_property")
REMARKS = [
    "throw error; await cancelOrder(id)",
    "dry run only, paper trading",
    "re-raise: idempotency_key",
    "注文を取消 ✓",
]
WRAPPERS = {
    ".ts": """export async function guarded(work, recover) {
  try {
    await work();
  } catch (error) {
    await recover(error);
  }
}
""",
    ".py": """def guarded(work, kinds, recover):
    try:
        work()
    except kinds as error:
        recover(error)
""",
}


def rewritten(files, rewrite, random):
    """The changed project, and for each (file, line) of it the line that it came from."""
    changed, sources = dict(files), {}
    for name, text in files.items():
        path = PurePosixPath(name)
        if path.suffix not in {".py", ".ts", ".js", ".mjs", ".cjs"}:
            continue
        old, new, done, line = text.encode(), b"", 0, 1
        parser = PYTHON if path.suffix == ".py" else TYPESCRIPT
        edits = sorted(rewrite(parser.parse(old).root_node, path.suffix, random), key=lambda edit: edit[:2])
        lines = [line]
        for start, end, replacement in [*edits, (len(old), len(old), "")]:
            kept = old[done:start]
            lines += range(line + 1, line + kept.count(b"\n") + 1)
            line += kept.count(b"\n")
            lines += [line] * replacement.count("\n")
            line += old[start:end].count(b"\n")
            new, done = new + kept + replacement.encode(), end
        assert not parser.parse(new).root_node.has_error, new.decode()
        changed[name] = new.decode()
        sources |= {(name, number): source for number, source in enumerate(lines, 1)}
        if edits and rewrite is move_handlers:
            changed[str(path.with_stem("guarded"))] = WRAPPERS[path.suffix]
    return changed, sources


def rename_locals(root, suffix, random):
    local, shared = set(), set()
    for node in below(root):
        if node.type in BINDINGS and (name := node.child_by_field_name(BINDINGS[node.type])):
            (local if function_around(node) else shared).add(name.text)
        if SHARED.search(node.type):
            shared |= {each.text for each in (node, *below(node))}
    numbers = random.sample(range(1000), len(local))
    names = {name: f"v{number}" for name, number in zip(sorted(local - shared), numbers, strict=False)}
    for node in below(root):
        label = node.parent.child_by_field_name("name" if node.parent.type == "keyword_argument" else "attribute")
        if node.type == "identifier" and node.text in names and node != label:
            yield node.start_byte, node.end_byte, names[node.text]


def reformat(root, suffix, random):
    """Double the indentation, swap the quotes, break argument lists and bracket the conditions."""
    for indent in re.finditer(rb"(?m)^ +", root.text):
        yield *(root.start_byte + each for each in indent.span()), indent[0].decode() * 2
    for node in below(root):
        if any(each.type in ("string", "template_string") for each in above(node)):
            continue
        if node.type == "string" and re.fullmatch(rb'"[^"\'\\\n]*"', node.text):
            yield node.start_byte, node.end_byte, f"'{node.text[1:-1].decode()}'"
        elif node.type in ("arguments", "argument_list") and random.random() < 0.7:
            yield from (after(each, "\n") for each in node.children if each.type in ("(", ","))
        elif node.type == "if_statement":
            condition = node.child_by_field_name("condition")
            yield condition.start_byte, condition.start_byte, "("
            yield after(condition, ")")


def add_comments(root, suffix, random):
    opener = "#" if suffix == ".py" else "//"
    for node in below(root):
        starts_line = not root.text[: node.start_byte - root.start_byte].rpartition(b"\n")[2].strip()
        if node.type.endswith("_statement") and starts_line and random.random() < 0.6:
            yield node.start_byte, node.start_byte, f"{opener} {random.choice(REMARKS)}\n\n{' ' * node.start_point[1]}"


def save_on_windows(root, suffix, random):
    yield 0, 0, "\ufeff"
    for newline in re.finditer(rb"\n", root.text):
        yield root.start_byte + newline.start(), root.start_byte + newline.start(), "\r"


def move_handlers(root, suffix, random):
    """Turn each `try` that can be moved into a call of a wrapper from another file."""
    if suffix not in WRAPPERS:
        return
    move = python_handler if suffix == ".py" else typescript_handler
    tries = [node for node in below(root) if node.type == "try_statement" and function_around(node)]
    movable = [node for node in tries if not {each.type for each in below(node)} & {*JUMPS, "finally", "else_clause"}]
    if edits := [edit for node in movable for edit in move(node)]:
        yield 0, 0, "from guarded import guarded\n" if suffix == ".py" else 'import { guarded } from "./guarded";\n'
        yield from edits


def typescript_handler(node):
    if any(each.type == "async" for each in function_around(node).children):
        handler = node.child_by_field_name("handler")
        error = handler.child_by_field_name("parameter")
        # The wrapper's call stands for the body, so it takes the body's first line: either is fair to cite.
        opener, first = node.child_by_field_name("body").children[:2]
        yield node.start_byte, opener.end_byte, ""
        yield first.start_byte, first.start_byte, "await guarded(async () => { "
        yield (
            handler.start_byte,
            handler.children[-1].start_byte,
            f", async ({error.text.decode() if error else ''}) => ",
        )
        yield after(node, ");")


def python_handler(node):
    handlers = [each for each in node.children if each.type == "except_clause"]
    binds = any(
        each.type.endswith("assignment") and each.children[0].type in ("identifier", "pattern_list")
        for each in below(node)
    )
    if len(handlers) == 1 and not binds and not re.search(rb"(?m)\b(await|async)\b|\braise$", node.text):
        head = re.match(rb"except ?(.*?)(?: as (\w+))?:", handlers[0].text)
        kinds, error = (head[1] or b"BaseException").decode(), (head[2] or b"_").decode()
        yield node.start_byte, node.children[0].end_byte, "def attempt()"
        yield handlers[0].start_byte, handlers[0].start_byte + head.end(), f"def recover({error}):"
        yield after(node, f"\n{' ' * node.start_point[1]}guarded(attempt, {kinds}, recover)")


def after(node, text):
    return node.end_byte, node.end_byte, text


def below(node):
    for child in node.children:
        yield child
        yield from below(child)


def above(node):
    while node := node.parent:
        yield node


def function_around(node):
    return next((each for each in above(node) if each.type in FUNCTIONS), None)
