from typing import Annotated

import typer

from graphlens.cli.options import Config, Output, format_option

FORMATS = ("text", "json")


def command(
    rule: Annotated[str | None, typer.Argument(metavar="RULE", help="The name of a rule.", show_default=False)] = None,
    vocabulary: Annotated[bool, typer.Option("--vocabulary", help="List the words that queries use instead.")] = False,
    format: Annotated[str | None, format_option(*FORMATS)] = None,
    output: Output = None,
    config: Config = None,
) -> None:
    """List the rules, or show one with a faulty and a fixed example."""
    from graphlens.cli.output import choose_format, emit
    from graphlens.graph.vocabulary import words
    from graphlens.reports.rule_help import rule_list, rule_pages, rules_json, word_list, words_json
    from graphlens.reports.serial import to_json
    from graphlens.rules.catalog import all_rules, check_rule_name
    from graphlens.settings import load_settings

    format = choose_format(format, output, FORMATS)
    if vocabulary:
        emit(to_json(words_json(words())) if format == "json" else word_list(words()), output)
        return
    rules = all_rules(load_settings(file=config))
    if rule:
        check_rule_name(rule, {each.name for each in rules}, "explain")
        rules = [each for each in rules if each.name == rule]
    if format == "json":
        emit(to_json(rules_json(rules)), output)
    else:
        emit(rule_pages(rules) if rule else rule_list(rules), output)
