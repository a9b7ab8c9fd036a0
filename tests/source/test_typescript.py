import pytest

from graphlens.source import ir
from tests.source.listing import listing, lower, show

LOWERED = {
    # What the grammar misreads.
    "r = await axios.post<T>(u).then(f)": "r = await(axios.post(u).then(f))",
    "if (!ok<T>() && !a!.b) x()": "if and(not(ok()), not(a.b)) {x()}",
    "r = x < a.b && x > -c": "r = and(<(x, a.b), >(x, negate(c)))",
    "r = x < 0 || x > (a + b)": "r = or(<(x, 0), >(x, +(a, b)))",
    "r = f(y) + x < a || b || x > +c": "r = or(or(<(+(f(y), x), a), b), >(x, Number(c)))",
    "r = f<'a||b'>(x)": "r = f(x)",
    "f(x < a, x > -b)": "f(<(x, a), >(x, negate(b)))",
    "r = await db.$queryRaw<Row>`a`; sql<Array<{ n: N }>>`b`": "r = await(db.$queryRaw(text('a'))); sql(text('b'))",
    "r = await f() as R": "r = (await(f()) as R)",
    "const r: A<{ n: N }> = f(sql<{ n: N }>`a`)": "r = (f(sql(text('a'))) as A)",
    "await load<typeof import('m')>()": "await(load())",
    "sql<{ n: number }>`a ${b}`": "sql(text('a ', b))",
    "const f: {\n (a: A): B\n // c\n <T>(a: T): B\n} = dual(2, g)": "f = dual(2, g)",
    "class A<in out T> {}\ngo()": "A = class A() {}; go()",
    # Expressions.
    "a?.b.c(); a?.(); a['x']; a[k]": "a?.b?.c(); a(); a.x; a[k]",
    "x = a !== b ? typeof c : d instanceof E": "x = (not(==(a, b)) ? typeof(c) : instance(d, E))",
    r"x = [`a${b}`, `c\n`, /d+/g, 10n, 0x10, 1_000, -1.5, undefined, +s]": (
        r"x = [text('a', b), 'c\n', 'd+', 10, 16, 1000, -1.5, None, Number(s)]"
    ),
    "x = { a, ...b, [c]: 1, f() {}, g: () => 1 }": (
        "x = {'a': a, ...b, c: 1, 'f': fn:this f() {return None}, 'g': fn g() {return 1}}"
    ),
    "void f(); delete a.b": "f(); delete a.b",
    "x = y as unknown as C; z = <C>y": "x = (y as C); z = (y as C)",
    "(function again() { later(again) })()": "(again = fn:this again() {later(again)} -> again)()",
    # Assignments.
    "let x; let y: Map<string, Order> | null": "x = None; y = (None as [Order])",
    "let x: A | (B & C) | import('m').D": "x = (None as or(A, B, C, import(m).D))",
    "const { a, b: c = 1, ...d } = f()": "%1 = f(); a = %1.a; c = ??(%1.b, 1); d = {...%1}",
    "const [a, , b, ...c] = f()": "%1 = f(); a = %1[0]; b = %1[2]; c = %1.slice(3)",
    "a.b ||= c; f().n ??= 0": "a.b = or(a.b, c); %1 = f(); %1.n = ??(%1.n, 0)",
    "n--; y = n++": "n -= 1; y = (%1 = n; n += 1 -> %1)",
    "a = b.c = f()": "a = (%1 = f(); b.c = %1 -> %1)",
    "let x = 1; { const x = 2; f(x) } f(x)": "x = 1; x%2 = 2; f(x%2); f(x)",
    "f(); function f() {}": "f = fn:this f() {return None}; f()",
    # Control flow.
    "switch (k) { case 1: case 2: a(); break; default: b() }": (
        "%1: {if or(==(k, 1), ==(k, 2)) {a(); break %1} else {b()}}"
    ),
    "switch (k) { case 1: a(); case 2: b() }": (
        "%1: {%3: {%2: {if ==(k, 1) {break %2} else {if ==(k, 2) {break %3}}; break %1}; a()}; b()}"
    ),
    "switch (k) { case 1: while (a) break }": "%1: {if ==(k, 1) {while a {break}}}",
    "top: for (let i = 0; i < n; i++) continue top": "i = 0; top: while <(i, n) {continue top} step {i += 1}",
    "do a(); while (b)": "while True {a()} step {if not(b) {break}}",
    "for await (const { id } of s) f(id)": "async for %1 in s {id = %1.id; f(id)}",
    "for (const k in o) f(k)": "for k in Object.keys(o) {f(k)}",
    "try { a() } catch (e) { throw e } finally { b() }": "try {a()} catch as e {raise e} finally {b()}",
    # Declarations.
    "class A<T extends C> extends B { constructor(private c: T) { super(c) } }": (
        "A = class A(B) {constructor = fn:this constructor(c: C) {this.c = c; super.constructor(c)}}"
    ),
    "class A { static n = 1; #m = 2; @retry(3) async go() {}; get v() { return 1 } }": (
        "A = class A() {n = 1; .#m = 2; go = @retry(3)(async fn:this go() {return None}); "
        "v = get fn:this v() {return 1}}"
    ),
    "interface I extends J { c: C; f(o: O[]): Promise<R> }": "I = interface I(J) {.c: C; f = fn:this f(o: [O]): R {}}",
    "x = { get(k) {}, set(k) {} }": "x = {'get': fn:this get(k) {return None}, 'set': fn:this set(k) {return None}}",
    "const A = f(); type A = { b: B }": "A = f()",
    "enum E { A, B = 'b' }": "E = {'A': 'A', 'B': 'b'}",
    "namespace N { export const a = 1; const b = 2 }": "a = 1; b = 2; N = {'a': a}",
    "declare const client: Client": "client = (other() as Client)",
}


@pytest.mark.parametrize("source", LOWERED)
def test_lowering(source):
    outline, module = lower(source, ".ts")
    assert (show(module.body), outline.problems) == (LOWERED[source], [])


def test_calls_inside_jsx_are_kept():
    outline, module = lower("x = <b onClick={() => buy(1)}>P&L {sum()}</b>", ".jsx")
    assert "buy(1)" in show(module.body) and "sum()" in show(module.body)
    assert not outline.problems


def test_es_modules():
    outline, module = lower(
        """
        import d, { a as b, type T } from "m";
        import * as n from "n";
        import "side";
        export { x as y } from "r";
        export * from "s";
        export type * from "t";
        export const k = 1;
        export default k;
        """,
        ".ts",
    )
    reexported = outline.exports.pop("y")
    assert {local: (each.specifier, each.name) for local, each in outline.imports.items()} == {
        "d": ("m", "default"),
        "b": ("m", "a"),
        "T": ("m", "T"),
        "n": ("n", ""),
        reexported: ("r", "x"),
    }
    assert (outline.exports, outline.stars) == ({"k": "k", "default": "k"}, ["s", "t"])
    assert outline.specifiers == {"m": 1, "n": 2, "side": 3, "r": 4, "s": 5, "t": 6}
    assert (module.locals, show(module.body)) == (["k"], "k = 1")


def test_commonjs_by_name():
    outline, module = lower(
        """
        const m = require("m"), { a: b } = require("n");
        exports.f = () => exports.g(import("late"));
        module.exports.g = b;
        """,
        ".js",
    )
    assert outline.imports == {"m": ir.Imported("m", ""), "b": ir.Imported("n", "a")}
    f, g = outline.exports["f"], outline.exports["g"]
    assert show(module.body) == f"{f} = fn f() {{return {g}(import(late))}}; {g} = b"


def test_commonjs_as_one_object():
    outline, module = lower("module.exports = { a, b: () => module.exports.a() }; exports.c = 1", ".js")
    whole = outline.exports.pop("default")
    assert show(module.body) == f"{whole} = {{'a': a, 'b': fn b() {{return {whole}.a()}}}}; {whole}.c = 1"
    assert outline.exports == {"a": "a"}


def test_each_branch_requires_its_own_module():
    source = "if (a) { const m = require('x'); m() } else { const m = require('y'); m() }"
    assert listing(source, ".js") == "m = %1; if a {m()} else {m = import(y); m()}"


def test_a_required_name_that_is_reassigned_is_a_variable():
    outline, module = lower("let m = require('m'); m = wrap(m)", ".js")
    assert (show(module.body), outline.imports) == ("m = %1; m = wrap(m)", {"%1": ir.Imported("m", "")})


def test_outline_tells_what_changes():
    outline, _ = lower(
        """
        let count = 0, fixed = 1;
        class A extends lib.B implements C {
          constructor() { this.once = 1; on(() => { this.later = 2 }) }
          go() { let own = 0; own++; count += fixed; delete this.gone }
        }
        """,
        ".ts",
    )
    assert (outline.rebound, outline.reassigned) == ({"count"}, {"later", "gone"})
    assert (outline.classes, outline.functions) == ({"A": ["B", "C"]}, {"constructor", "go"})
    assert {"on", "fixed"} <= outline.mentions


def test_each_link_of_a_chain_has_its_own_line():
    last = lower("client\n  .place(\n    a)\n  .catch(f)", ".ts")[1].body[0].value
    assert (last.callee.owner.line, last.line) == (2, 4)


def test_a_syntax_error_spoils_only_its_own_declaration():
    source = "function a() {\n  if (x) {\n    go((;\n}\nfunction b(order) {\n  cancel(order)\n}\n"
    assert "b = fn:this b(order) {cancel(order)}" in listing(source, ".ts")
    outline, module = lower(source, ".ts")
    assert outline.problems and all(line < 5 for line, _ in outline.problems)
    assert next(each.line for each in module.body if show(each).startswith("b = ")) == 5
