import random
import re

import pytest

from graphlens.source import recovery
from graphlens.source.packing import LARGEST_FILE, pack, pack_file, unpack, unpack_body
from tests.source import test_python, test_typescript
from tests.source.listing import show

SNIPPETS = {".ts": list(test_typescript.LOWERED), ".py": list(test_python.LOWERED)}


@pytest.mark.parametrize("suffix", SNIPPETS)
def test_mangled_source_lowers_and_spares_what_stands_before_it(suffix):
    chance, words = random.Random(7), [re.findall(r"\w+|\s+|.", each) for each in SNIPPETS[suffix]]
    first = "def first():\n    spared()\n" if suffix == ".py" else "function first() { spared() }\n"
    start = "import m\n" if suffix == ".py" else "let m;\n"
    for _ in range(2000):
        tokens = list(chance.choice(words))
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(tokens) + 1)
            tokens[at : at + chance.randint(0, 2)] = chance.choices(chance.choice(words), k=chance.randint(0, 2))
        text = first + start + "".join(tokens)
        packed = pack(text.encode(), suffix)
        module = unpack_body(packed.body)
        assert "first() {spared()}" in show(module.body), text
        assert "Name(id='')" not in repr(module) and "" not in module.locals, text
        assert all(1 <= line <= packed.outline.lines + 1 for line, _ in packed.outline.problems), text


@pytest.mark.parametrize(
    ("suffix", "text"), [(".ts", "// é☃\nlet größe = `a\nb`;\n\nf(größe)\n"), (".py", "# é\n\nf(ß)\n")]
)
@pytest.mark.parametrize(("ending", "encoding"), [("\r\n", "utf-8"), ("\r", "utf-8"), ("\n", "utf-8-sig")])
def test_the_way_a_file_is_saved_changes_nothing(suffix, text, ending, encoding):
    assert pack(text.replace("\n", ending).encode(encoding), suffix) == pack(text.encode(), suffix)


def test_a_comment_in_another_encoding_is_harmless():
    packed = pack("# 注文\nf()\n".encode("shift_jis"), ".py")
    assert (show(unpack_body(packed.body).body), packed.outline.problems) == ("f()", [])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        pytest.param("f()".encode("utf-16"), "binary, or not saved as UTF-8", id="utf-16"),
        pytest.param(b"f(a);" * 1000, "minified", id="minified"),
        pytest.param(b"function ab(a,b){return a+b}\n" * 100, "minified", id="minified, with short lines"),
        pytest.param(b"/******/ function __webpack_require__(id) {}", "a bundle", id="bundle"),
        pytest.param(b"\n" * (LARGEST_FILE + 1), "larger than 2 MB", id="large"),
        pytest.param(b"let a: " + b"Array<" * 9000 + b"A" + b">" * 9000, "nested too deeply", id="deep"),
    ],
)
def test_refusals(tmp_path, content, reason):
    (path := tmp_path / "a.ts").write_bytes(content)
    assert unpack(pack_file(bytes(path))).refusal == reason


def test_a_long_string_is_not_minified_code():
    assert pack(b"export const code = '0x" + b"60" * 50_000 + b"'\n", ".ts").outline


def test_a_file_that_takes_too_long_is_refused_for_this_run_only(tmp_path, monkeypatch):
    monkeypatch.setattr(recovery, "_SECONDS", -100)
    (path := tmp_path / "a.py").write_text("f()\n" * 20_000)
    packed = unpack(pack_file(bytes(path)))
    assert packed.refusal.startswith("too slow") and not packed.digest


@pytest.mark.parametrize("suffix", SNIPPETS)
def test_only_the_part_that_nests_too_deeply_is_lost(suffix):
    packed = pack(b"before()\nx = " + b"[" * 5000 + b"]" * 5000 + b"\nafter()\n", suffix)
    assert packed.outline.problems == [(2, "nested more than 300 levels deep")]
    assert [show(each) for each in unpack_body(packed.body).body[::2]] == ["before()", "after()"]


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        pytest.param(".ts", "if (a) b()\n" + "else if (a) b()\n" * 2000, id="else-if"),
        pytest.param(".ts", "switch (a) {\n" + "case 1: break\n" * 2000 + "}", id="switch"),
        pytest.param(".ts", "type A = " + "B | " * 2000 + "C", id="union"),
        pytest.param(".py", "if a: b()\n" + "elif a: b()\n" * 2000, id="elif"),
        pytest.param(".py", "x = a" + " + a" * 2000, id="sum"),
    ],
)
def test_long_is_not_deep(suffix, text):
    assert pack(text.encode(), suffix).outline.problems == []


@pytest.mark.parametrize("suffix", SNIPPETS)
def test_a_zero_byte_in_a_string_does_not_make_a_file_binary(suffix):
    packed = pack(b"f('a\0b')\n", suffix)
    assert (show(unpack_body(packed.body).body), packed.outline.problems) == ("f('a b')", [])
