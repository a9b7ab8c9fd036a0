import pytest

from graphlens.source import ir
from tests.source.listing import lower, show

LOWERED = {
    # What the grammar misreads.
    "f(*a.b(), *c[0])": "f(...a.b(), ...c[0])",
    "type(x).y = f()": "type(x).y = f()",
    "f(x := a if b else c)": "f((x = (b ? a : c) -> x))",
    "with a if b else c as d: pass": "with (b ? a : c) as d {}",
    # Syntax that is newer than the oldest interpreter supported.
    'def f[T](x): return f"{x["a"]!r} {{"': "f = fn f(x) {return text(x.a, ' {')}",
    "type A = B": "A = B",
    # Expressions.
    "x = a is not None and b not in c": "x = and(not(==(a, None)), not(in(b, c)))",
    "x = a < f() <= b": "x = and(<(a, (%1 = f() -> %1)), <=(%1, b))",
    "x = isinstance(a, B | C)": "x = instance(a, [B, C])",
    "x = a[1:], b['k'], 'c' 'd'": "x = [a.slice(1, None), b.k, 'cd']",
    "f(a, k=1, **b)": "f(a, 'k': 1, ...b)",
    "x = [f(x) for x in s if x]": "x = (%1 = []; for x%2 in s {if x%2 {%1.append(f(x%2))}} -> %1)",
    "x = {k: 1 for k in s}": "x = (%1 = {}; for k%2 in s {%1[k%2] = 1} -> %1)",
    "from typing import cast\nx = cast('C', y)": "x = (y as C)",
    "x = cast(a, b)": "x = cast(a, b)",
    # Statements.
    "a, *b, c = f()": "%1 = f(); a = %1[0]; b = %1.slice(1); c = %1[-1]",
    "a = b = {}": "%1 = {}; a = %1; b = %1",
    "a: 'Optional[dict[str, m.C]]' = f()": "a = (f() as [m.C])",
    "a['k'] -= 1; del a[k], b.c": "a.k -= 1; delete a[k]; delete b.c",
    "assert a, 'm'": "if not(a) {raise AssertionError('m')}",
    "if __name__ == '__main__': main()": "if True {main()}",
    "for a in b: break\nelse: c()": "for a in b {break} else {c()}",
    "with a() as x, b: c()": "with a() as x {with b {c()}}",
    "try: a()\nexcept (A, B) as e: raise\nexcept: pass\nelse: b()\nfinally: c()": (
        "try {a()} catch [A, B] as e {raise} catch {} else {b()} finally {c()}"
    ),
    "match s:\n case 1 | -2: a()\n case {'k': v} if v: b()\n case _: c()": (
        "if or(==(s, 1), ==(s, -2)) {a()} else {if and(in('k', s), (v = s.k -> v)) {b()} else {c()}}"
    ),
    "match s:\n case P(x=S.A): a()": "if and(instance(s, P), ==(s.x, S.A)) {a()}",
    # Definitions.
    "@retry(3)\n@wraps(g)\nasync def f(a: C = 1, *b, **c): 'doc'": (
        "f = @retry(3)(async fn f(a: C=1, *b, **c) {return None})"
    ),
    "class A(B[T], ABC):\n def __init__(me): super().__init__()": (
        "A = class A(B) {constructor = fn:first constructor(me) {super.constructor()}}"
    ),
    "class A:\n @property\n def p(s): return 1\n @classmethod\n def c(k): pass\n @staticmethod\n def s(x): pass": (
        "A = class A() {p = get fn:first p(s) {return 1}; c = fn:class c(k) {return None}; s = fn s(x) {return None}}"
    ),
    "class A:\n @abstractmethod\n def f(s) -> R: ...": "A = class A() {f = fn:first f(s): R {}}",
    "class P(Protocol):\n def f(s): ...": "P = interface P() {f = fn:first f(s) {}}",
    "@dataclass\nclass A:\n a: C\n b: int = 1\n c: list = field(default_factory=list)\n D = 2": (
        "A = class A() {.a: C; .b = 1; .c = list(); D = 2}"
    ),
    "class A:\n N = 3\n def f(s, n=N): return N": "A = class A() {N = 3; f = fn:first f(s, n=3) {return N}}",
    "class S(str, Enum):\n A = auto()\n B = 'b'": "S = {'A': 'A', 'B': 'b'}",
}


@pytest.mark.parametrize("source", LOWERED)
def test_lowering(source):
    outline, module = lower(source, ".py")
    assert (show(module.body), outline.problems) == (LOWERED[source], [])


def test_imports():
    outline, module = lower(
        """
        import a.b, c.d as e
        from ..f import g as h
        from i import *
        if TYPE_CHECKING:
            from j import K
        try:
            from optional import L
        except ImportError:
            from fallback import L
        except OSError:
            L = None
        def f():
            from . import m
        """,
        ".py",
    )
    assert {local: (each.specifier, each.name) for local, each in outline.imports.items() if local[0] != "%"} == {
        "a": ("a", ""),
        "e": ("c.d", ""),
        "h": ("..f", "g"),
        "K": ("j", "K"),
        "L": ("optional", "L"),
        "m": (".", "m"),
    }
    assert (outline.stars, outline.specifiers["a.b"], module.locals) == (["i"], 1, ["f"])


def test_two_imports_under_one_name_stay_apart():
    outline, module = lower("def f():\n from a import C\n C()\ndef g():\n from b import C\n C()", ".py")
    assert show(module.body) == "f = fn f() {C()}; g = fn g() {C = %1; C()}"
    assert outline.imports == {"C": ir.Imported("a", "C"), "%1": ir.Imported("b", "C")}


def test_each_branch_imports_its_own_module():
    outline, module = lower("if a:\n from x import C\nelse:\n from y import C", ".py")
    assert show(module.body) == "C = %2; if a {} else {C = %1}"
    assert outline.imports == {"%1": ir.Imported("y", "C"), "%2": ir.Imported("x", "C")}


def test_scopes():
    outline, module = lower(
        """
        def f(a):
            global made
            made = b = 1
            def g():
                nonlocal b
                b += 1
        class A:
            def __init__(self, other):
                self.once = other.later = 1
        """,
        ".py",
    )
    function = module.body[0].value
    assert (module.locals, function.locals, function.encloses) == (["f", "A", "made"], ["a", "b", "g"], True)
    assert (outline.rebound, outline.reassigned) == ({"made", "b"}, {"later"})


def test_a_syntax_error_spoils_only_its_own_definition():
    outline, module = lower("def f():\n    go(1,\n    save()\n@job\ndef g():\n    ok()\n", ".py")
    assert (show(module.body[-1]), module.body[-1].line) == ("g = @job(fn g() {ok()})", 5)
    assert outline.problems and all(line < 4 for line, _ in outline.problems)
