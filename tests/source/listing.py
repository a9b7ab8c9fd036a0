"""Prints the IR compactly, so that a test is a few lines of source beside what they lower to."""

import textwrap

from graphlens.source import ir, python, typescript


def lower(text, suffix):
    return (python if suffix == ".py" else typescript).lower(textwrap.dedent(text).lstrip("\n"), suffix)


def listing(text, suffix):
    return show(lower(text, suffix)[1].body)


def show(tree):
    match tree:
        case None:
            return ""
        case list():
            return "; ".join(map(show, tree))
        case ir.Const(value):
            return repr(value)
        case ir.Name(name):
            return name
        case ir.Attr(owner, name, optional):
            return f"{show(owner)}{'?.' if optional else '.'}{name}"
        case ir.Index(owner, key):
            return f"{show(owner)}[{show(key)}]"
        case ir.Spread(value) | ir.Entry(None, value):
            return f"...{show(value)}"
        case ir.Entry(key, value):
            return f"{show(key)}: {show(value)}"
        case ir.Call(callee, args, _, keywords, constructs, decorates):
            return f"{'new ' * constructs}{'@' * decorates}{show(callee)}({commas(args + keywords)})"
        case ir.Record(entries):
            return f"{{{commas(entries)}}}"
        case ir.Items(items):
            return f"[{commas(items)}]"
        case ir.Op(operator, operands):
            return f"{operator}({commas(operands)})"
        case ir.Choice(test, then, otherwise):
            return f"({show(test)} ? {show(then)} : {show(otherwise)})"
        case ir.Await(value) | ir.Yield(value):
            return f"{type(tree).__name__.lower()}({show(value)})"
        case ir.Import(specifier):
            return f"import({specifier})"
        case ir.Typed(value, declared):
            return f"({show(value)} as {show(declared)})"
        case ir.Block(body, value):
            return f"({show(body)} -> {show(value)})"
        case ir.Param(name, default, declared, gathers):
            return {"": "", "items": "*", "record": "**"}[gathers] + name + after(": ", declared) + after("=", default)
        case ir.Function():
            marks = "async " * tree.is_async + "get " * tree.is_getter
            head = f"{marks}fn{tree.receiver and ':' + tree.receiver} {tree.name}({commas(tree.params)})"
            return f"{head}{after(': ', tree.returns)} {braces(tree.body)}"
        case ir.Member(name, value, declared, _, shared):
            return "." * (not shared) + name + after(": ", declared) + after(" = ", value)
        case ir.Class(name, bases, implements, members, _, abstract):
            return f"{'interface' if abstract else 'class'} {name}({commas(bases + implements)}) {braces(members)}"
    return show_statement(tree)


def show_statement(tree):
    match tree:
        case ir.Assign(target, value, _, operator):
            return f"{show(target)} {operator or ''}= {show(value)}"
        case ir.Evaluate(value):
            return show(value)
        case ir.Delete(value) | ir.Return(value) | ir.Raise(value):
            return type(tree).__name__.lower() + after(" ", value)
        case ir.If(test, then, otherwise):
            return f"if {show(test)} {braces(then)}{clause('else', otherwise)}"
        case ir.While(test, body, step, _, _, label, otherwise):
            head = f"{label and label + ': '}while {show(test)}"
            return f"{head} {braces(body)}{clause('step', step)}{clause('else', otherwise)}"
        case ir.ForEach(variable, source, body, _, _, label, otherwise, is_async):
            head = f"{label and label + ': '}{'async ' * is_async}for {variable} in {show(source)}"
            return f"{head} {braces(body)}{clause('else', otherwise)}"
        case ir.Labelled(label, body):
            return f"{label}: {braces(body)}"
        case ir.Break(_, label) | ir.Continue(_, label):
            return f"{type(tree).__name__.lower()} {label}".strip()
        case ir.Handler(classes, variable, body):
            return f" catch{after(' ', classes)}{variable and ' as ' + variable} {braces(body)}"
        case ir.Try(body, handlers, otherwise, final):
            caught = "".join(map(show, handlers))
            return f"try {braces(body)}{caught}{clause('else', otherwise)}{clause('finally', final)}"
        case ir.With(manager, variable, body):
            return f"with {show(manager)}{variable and ' as ' + variable} {braces(body)}"
    raise TypeError(tree)


def commas(trees):
    return ", ".join(map(show, trees))


def braces(trees):
    return f"{{{show(trees)}}}"


def after(sign, tree):
    return sign + show(tree) if tree else ""


def clause(word, body):
    return f" {word} {braces(body)}" if body else ""
