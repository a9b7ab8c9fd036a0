"""What an executor consists of."""

from __future__ import annotations

import re
import sys

from graphlens.audit.code.executor import Executor, is_raw
from graphlens.audit.code.layout import package_of
from graphlens.audit.records.experiments import Experiment
from graphlens.audit.results import Inventory
from graphlens.graph.store import Graph
from graphlens.source.view import EFFECTS

_STAGES = {
    "collect": ("Append", "UnreadCollector"),
    "score": ("Scorer",),
    "promote": ("TearSheet", "WrittenSheet"),
    "live": ("Trader",),
}
_HOST = re.compile(r"\w+://(?:[^/@]*@)?([\w.-]+\.\w+)")


def take_inventory(executor: Executor | None, graph: Graph, experiments: list[Experiment]) -> Inventory:
    modules = executor.modules.all if executor else []
    return Inventory(
        venues=sorted(_venues(executor)) if executor else [],
        stages=[stage for stage, kinds in _STAGES.items() if graph.nodes(*kinds)],
        packages=sorted(_packages(executor)) if executor else [],
        experiments={each.path.stem: each.status or "no status" for each in experiments},
        languages=sorted({module.outline.language for module in modules}),
        files=len(modules),
        lines=sum(module.outline.lines for module in modules),
    )


def _venues(executor: Executor) -> set[str]:
    venues = set()
    for call in executor.program.outsides.of(*EFFECTS):
        hosts = [found[1] for address in executor.addresses(call) if (found := _HOST.match(address))]
        client = "an unknown client" if call.called.is_guessed else call.operation.library
        venues.update(hosts or ["a venue over HTTP" if is_raw(call) else client])
    return venues


def _packages(executor: Executor) -> set[str]:
    return {
        package_of(specifier)
        for module in executor.modules.all
        for specifier in module.outline.specifiers
        if not specifier.startswith((".", "node:")) and not executor.modules.is_local(module, specifier)
        if not (module.outline.language == "python" and package_of(specifier) in sys.stdlib_module_names)
    }
