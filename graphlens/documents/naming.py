"""Decides which words of a document name components: in its diagrams, headings, lists, tables and prose."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from graphlens.documents.components import CODE_NAME, Components, family_of
from graphlens.documents.diagrams.labels import split_name
from graphlens.documents.language.lexicon import lexicon
from graphlens.documents.model import Box, Document, Passage, Sketch
from graphlens.graph.store import Place

_ARROW = re.compile(r"(<?(?:-{1,3}|={1,2}|─{1,40})>|─{1,40}[►▶]|[→⟶⇒➜↔⇄])")
_CAPITALISED = re.compile(
    r"(?<![\w/.-])([Tt]he\s|[Ee]ach\s)?((?:[A-Z][\w-]*)(?:[ \n][A-Z][\w-]*){0,3})(?![\w(/-]|\.\w)"
)
_LOWER_CASE = re.compile(r"\b(?:[Tt]he|[Aa]n?|[Ee]ach|[Oo]ur) (?=([a-z][a-z\d-]+(?: [a-z][a-z-]+){0,2}))")
_FILE = re.compile(r"(?<![\w/.-])(?:[\w.-]+/)*([\w-]+\.(?:json|db|sqlite3?))\b")
_IN_CODE = re.compile(r"(?:\bclass|\bstruct|^(?:private|public|readonly) \w+:) ([A-Z][a-z]+[A-Z]\w+)")
_SUBJECT = re.compile(
    r"(?:^|[.:;,|] |\bif )([A-Za-z][\w-]{1,30})(?: [a-z]+ly| al[a-z]+| never)? ([a-z]+s)\b", re.MULTILINE
)
_IDENTIFIER = re.compile(r"(?<![\w.])[A-Za-z][a-z]{1,20}(?:[A-Z][a-z]{1,20}){1,4}\b")
_ONE_WORD = re.compile(r"(?<![\w./-])[A-Za-z][\w.]{1,20}\b(?![/-])")
_SNAKE = r"[a-z]{2,20}(?:[._][a-z]{2,20}){1,4}"
#: The name of a table, a topic or a queue.
_CHANNEL = re.compile(
    rf"(?i:\b(?:into|table|topic|queue|consumes|publishes to|writes? to):? )({_SNAKE})\b(?![(.])"
    rf"|(?<![\w./])({_SNAKE}) (?:table|topic|queue)s?\b"
)
_FILE_ENDING = re.compile(r"\.(?:py|[jt]sx?|json|md|ya?ml|go|rs)$")
#: A title that gives its source file, as `Auto-Sell (auto-sell.ts)` does, is that of a component.
_NAMED_FILE = re.compile(r"\((?:[\w.-]+/)*[\w.-]+\.(?:py|[jt]s|go|rs|java|kt|rb|cs)\)")
_MEMBER = re.compile(r"(?<![\w./])([a-z]{2,20}(?:[A-Z][a-z]{1,20}){1,3})\.[a-z]+[A-Z(]")
_NAME = re.compile(r"[^\W\d][\w./&+ -]{1,40}")
#: A document with this many components by name has no need of those that it only describes in lower case.
ENOUGH_NAMES = 6
HABIT = 2
#: In words. More make a sentence, and not a name. A box is itself a sign of a component, so it may have one more.
LONGEST_NAME, LONGEST_BOX_NAME = 4, 5


def _is_sayable(name: str) -> bool:
    if not _NAME.fullmatch(name) or len(name.split()) > LONGEST_NAME:
        return False
    concepts = lexicon().concepts_in(name)
    is_doer = lexicon().ends_with(name, "ROLE_AFTER_A_TOPIC") or _ends_in_doer(name)
    is_topic = "TOPIC" in concepts and not (" " in name and is_doer)
    return not is_topic and "FUNCTION_WORD" not in concepts


def _ends_in_doer(name: str) -> bool:
    """Whether a name of several words ends in one for what does a thing, as `Strike Selector` does."""
    words = lexicon()
    parts = words.stemmer.words(name)
    if len(parts) < 2 or not (last := parts[-1]).capital or words.is_all(last.text, "NO_DOER"):
        return False
    is_of_verb = last.text.endswith("er") and words.stemmer.stem(last.text[:-2] + "ing") in words.verbs
    return is_of_verb or last.text.endswith(("izer", "iser", "ator", "ctor", "utor", "ifier"))


def _is_verb(word: str) -> bool:
    """Whether a word that opens a phrase is a verb there, as in "Start the worker" or "Reads JSON"."""
    words = lexicon()
    is_inflected = word.endswith("s") and words.stemmer.stem(word.lower()) in words.verbs
    return words.is_all(word, "IMPERATIVE") or (is_inflected and not words.is_all(word, "PLURAL_NOUN"))


def _is_agent(word: str) -> bool:
    return word.lower().endswith(("er", "or", "ers", "ors", "engine")) or lexicon().is_all(word, "PRODUCT")


def _trimmed(name: str) -> str:
    """A name without the praise before it, or the word "class" after it."""
    words = name.split()
    while len(words) > 1 and lexicon().is_all(words[0], "PRAISE"):
        words.pop(0)
    return " ".join(words[:-1] if len(words) > 1 and words[-1].lower() == "class" else words)


def looks_like_component(name: str) -> bool:
    """Whether a name says by itself that it is a part of a system, as `Payout Worker` and `Redis` do."""
    words = lexicon()
    if not _is_sayable(name) or words.is_all(name, "GENERIC_ROLE"):
        return False
    if " " in name and name.lower().endswith(("services", "components", "modules", "tables", "systems", "layers")):
        return False
    bare = re.sub(r"\.\w{1,4}$| ?[Vv]\d$", "", family_of(name))
    if (" " in bare and _is_verb(bare.split()[0])) or re.search(r"(?:ing|[^eE]ed)$", bare, re.IGNORECASE):
        return False
    if _ends_in_doer(bare) and not _starts_with_verb(bare):
        return True
    return any(words.ends_with(bare, concept) for concept in ("ROLE", "PRODUCT", "AGGREGATOR")) or (
        " " in bare and (words.ends_with(bare, "GUARD") or words.ends_with(bare, "ROLE_WITH_A_NAME"))
    )


def chains(text: str) -> Iterator[list[str]]:
    """The arrow chains in a text, as item, arrow, item and so on."""
    for line in text.split("\n"):
        for cell in line.split(" | "):
            if len(parts := _ARROW.split(cell)) > 2:
                parts[0] = re.split(r": +|\(|\. ", parts[0])[-1]
                parts[-1] = re.split(r"[:;,()]|\.(?: |$)| [-–—] ", parts[-1])[0]
                yield [part if index % 2 else split_name(part.strip("[]\"' "))[0] for index, part in enumerate(parts)]


def name_components(document: Document, components: Components) -> None:
    for sketch, _ in document.sketches:
        if sketch.kind != "states":
            _name_boxes(document.file, sketch, components)
    named = [(name, passage) for passage in document.passages for name in _names_in(passage)]
    named += _habitual_subjects(document)
    drawn = sum(len(sketch.boxes) for sketch, _ in document.sketches if sketch.kind != "states")
    if drawn + len({name for name, _ in named}) < ENOUGH_NAMES:
        named += _described(document)
    for name, passage in named:
        title, aliases = split_name(name)
        place = Place(document.file, passage.line)
        if component := components.add(family_of(_trimmed(title)), place, filter(_is_alias, aliases)):
            is_declared = passage.form == "heading" or _under_components(passage) or CODE_NAME.fullmatch(title)
            component.is_incidental &= bool(drawn) and not is_declared
    for passage in document.passages:
        if not passage.aside and passage.form != "heading":
            _name_in_passing(document.file, passage, components)


def _name_in_passing(file: str, passage: Passage, components: Components) -> None:
    """Names that are components only if something flows to or from them: classes, products, topics and actors."""
    words, text, place = lexicon(), passage.text, Place(file, passage.line)
    names = [
        name
        for name in _IDENTIFIER.findall(text)
        if (words.ends_with(name, "ROLE") or _ends_in_doer(name)) and not _starts_with_verb(name)
    ]
    if passage.form == "label":
        names += filter(looks_like_component, _capitalised(passage))
    if passage.form != "code":
        names += _MEMBER.findall(text)
        names += (name for name in _ONE_WORD.findall(text) if words.is_all(name, "PRODUCT") and name[0].isupper())
        names += (name for name in _ONE_WORD.findall(text) if words.is_all(name, "ACTOR") and not name.endswith("s"))
    for name in names:
        if not components.find(name, file):
            components.add(name, place)
    for match in _CHANNEL.finditer(text):
        name = match[1] or match[2]
        if not _FILE_ENDING.search(name) and not components.find(name, file) and (added := components.add(name, place)):
            added.stores = True


def _starts_with_verb(identifier: str) -> bool:
    return _is_verb(re.split(r"(?<=[a-z])(?=[A-Z])", identifier)[0])


def _is_alias(name: str) -> bool:
    return bool(CODE_NAME.fullmatch(name)) or looks_like_component(name)


def _trust_bare_names(sketch: Sketch) -> None:
    """Where most of the bare names in a picture are components, so are the others that read like names."""
    bare = [box for box in sketch.boxes.values() if box.tentative]
    bare = [
        box for box in bare if _is_sayable(box.name) and box.name[0].isupper() and not _is_verb(box.name.split()[0])
    ]
    if sum(looks_like_component(box.name) for box in bare) > max(1, len(bare) / 2):
        for box in bare:
            box.tentative = False


def _tell_stores_apart(sketch: Sketch) -> None:
    """Where several stores bear one product's name, the next line of each label says which it is."""
    alike: dict[str, list[Box]] = {}
    for box in sketch.boxes.values():
        if box.stores and box.aliases and lexicon().is_all(box.name, "PRODUCT"):
            alike.setdefault(box.name, []).append(box)
    for boxes in alike.values():
        for box in boxes if len({box.aliases[0] for box in boxes}) > 1 else ():
            box.name = f"{box.name} {box.aliases[0]}"


def _name_boxes(file: str, sketch: Sketch, components: Components) -> None:
    _tell_stores_apart(sketch)
    families = Counter(family_of(box.name) for box in sketch.boxes.values())
    # A chart with questions in it tells a procedure, and its other boxes are steps.
    is_procedure = any(box.name.endswith("?") for box in sketch.boxes.values())
    if not is_procedure:
        _trust_bare_names(sketch)
    for key, box in sketch.boxes.items():
        if not _is_component(box, is_procedure):
            continue
        name = family_of(box.name) if families[family_of(box.name)] > 1 else _trimmed(box.name)
        if lexicon().is_all(name, "UNNAMED_STORE") and box.group:
            name = box.name = f"{box.group.rsplit(' / ', 1)[-1]} {name}"
        aliases = [alias for alias in box.aliases if _is_alias(alias) or (alias == key and len(key) > 2)]
        if component := components.add(name, Place(file, box.line), [box.name, *aliases]):
            component.stores |= box.stores
            component.is_incidental = False
            component.drawn_in.add(id(sketch))
            component.groups += filter(None, [box.group])
            if families[family_of(box.name)] > 1 and name != box.name:
                component.instances.add(box.name)


def _is_component(box: Box, is_procedure: bool) -> bool:
    if box.tentative or is_procedure:
        return box.stores or looks_like_component(box.name) or lexicon().ends_with(box.name, "GUARD")
    is_data = lexicon().is_all(re.sub(r" \w$", "", box.name), "DATA_NAME") and not box.stores
    is_step = is_data or lexicon().is_all(box.name, "CHART_STEP") or len(box.name.split()) > LONGEST_BOX_NAME
    return not is_step and bool(re.match(r"[^\W\d]", box.name))


def _under_components(passage: Passage) -> bool:
    section = passage.section.parent if passage.form == "heading" else passage.section
    above = split_name(passage.leads[0] if passage.leads else section.title if section else "")[0]
    return (
        len(above.split()) <= LONGEST_NAME and above.lower().endswith("s") and lexicon().ends_with(above, "COMPONENTS")
    )


def _names_in(passage: Passage) -> Iterator[str]:
    if passage.form == "code" and not passage.aside:
        yield from (name for name in _IN_CODE.findall(passage.text) if looks_like_component(name))
    if passage.form in ("code", "label") or passage.ticked is False or passage.aside:
        return
    if any("LATER_WORK" in lexicon().concepts_in(section.title) for section in passage.section.outwards()):
        return
    yield from _titled(passage)
    yield from _chained(passage.text)
    if passage.form != "heading":
        yield from _capitalised(passage)
        yield from _FILE.findall(passage.text) if "STATE_FILE" in lexicon().concepts_in(passage.text) else ()


def _title(passage: Passage) -> tuple[str, bool]:
    """The words that head a passage, and whether it stands in a list of components."""
    title, listed = passage.term, _under_components(passage)
    if passage.form == "heading":
        title = passage.text if passage.section.parent and passage.section.parent.line else ""
        title = title if listed or " " in title or not lexicon().is_all(title, "ROLE") or _is_agent(title) else ""
    elif passage.cells:
        title, listed = passage.cells[0][1], lexicon().is_all(passage.cells[0][0], "COMPONENTS")
    elif passage.form == "item" and not title and listed:
        title = re.split(r": | [-–—] ", passage.text)[0] if re.search(r": | [-–—] ", passage.text) else ""
    return title, listed


def _titled(passage: Passage) -> Iterator[str]:
    title, listed = _title(passage)
    name = split_name(title)[0]
    is_listed = listed and _is_sayable(name) and len(name.split()) <= 3 and not re.search(r"[./]\w*$", name)
    if _NAMED_FILE.search(title) and _is_sayable(name) and not _is_verb(name.split()[0]):
        yield title
    elif name and (looks_like_component(name) or (is_listed and not lexicon().is_all(name, "FIELD"))):
        if passage.form == "item" and passage.text.lstrip().startswith(f"{title} ("):
            title = passage.text.strip().split(")")[0] + ")"
        if listed or passage.form == "heading" or " " in name or CODE_NAME.fullmatch(name):
            yield title


def _chained(text: str) -> Iterator[str]:
    for chain in chains(text):
        items = chain[::2]
        plain = [item for item in items if looks_like_component(item)]
        is_route = len(plain) * 2 >= len(items) > 2
        yield from (item for item in items if item in plain or (is_route and _is_sayable(item) and item[0].isupper()))


def _capitalised(passage: Passage) -> Iterator[str]:
    text = passage.text.replace(passage.term, "", 1) if passage.term else passage.text
    for match in _CAPITALISED.finditer(text):
        words = match[2].split()
        opens = not match[1] and not re.search(r"[a-z,] $|[a-z,]\n$", text[max(0, match.start() - 2) : match.start()])
        while words and (lexicon().is_all(words[0], "FUNCTION_WORD") or (opens and _is_verb(words[0]))):
            words.pop(0)
        name = " ".join(words)
        if not words or (opens and len(words) == 1 and not CODE_NAME.fullmatch(name)):
            continue
        is_proper = match[1] and not name.isupper() and _is_sayable(name) and passage.form != "row"
        if looks_like_component(name) or (is_proper and not _qualifies(text[match.end() : match.end() + 40])):
            yield name


def _qualifies(after: str) -> bool:
    """Whether a noun comes next, so that a word with a capital only describes it, as in "the Friday run"."""
    word = re.match(r" ([a-z]+)(?<!s) [a-z]", after)
    return word is not None and not {"AUXILIARY", "NOT", "THEN"} & lexicon().concepts_in(word[1]).keys()


def _habitual_subjects(document: Document) -> list[tuple[str, Passage]]:
    """Words of no known meaning that keep doing things, as `v2` does in "v2 reads the file"."""
    words = lexicon()
    found: dict[str, list[Passage]] = {}
    for passage in document.passages:
        if passage.form in ("prose", "item", "row") and not passage.aside:
            for name, verb in _SUBJECT.findall(passage.text):
                if re.search(r"\d|[a-z][A-Z-]", name) and words.stemmer.stem(verb) in words.verbs:
                    found.setdefault(name, []).append(passage)
    return [(name, passages[0]) for name, passages in found.items() if len(passages) >= HABIT]


def _described(document: Document) -> list[tuple[str, Passage]]:
    """Components that are only spoken of in lower case, as in "the payout worker"."""
    found = []
    for passage in document.passages:
        for match in _LOWER_CASE.finditer(passage.text.replace("\n", " ")) if passage.form != "code" else ():
            if passage.aside:
                break
            words = match[1].split()
            names = (" ".join(words[:size]) for size in (2, 3, 1))
            if name := next((name for name in names if looks_like_component(name) and name[-1] != "s"), None):
                found.append((name, passage))
    return found
