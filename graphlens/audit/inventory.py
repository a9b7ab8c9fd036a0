"""What an executor consists of."""

from __future__ import annotations

import re
import sys

from graphlens.audit.code.executor import Executor
from graphlens.audit.code.layout import package_of
from graphlens.audit.code.orders import is_raw
from graphlens.audit.records.experiments import Experiment
from graphlens.audit.results import Inventory
from graphlens.graph.store import Graph
from graphlens.source.flow.values import words_of
from graphlens.source.models import EFFECTS

_STAGES = {
    "collect": ("Append", "UnreadCollector"),
    "score": ("Scorer",),
    "promote": ("TearSheet", "WrittenSheet"),
    "live": ("Trader",),
}
_HOST = re.compile(r"\w+://(?:[^/@]*@)?([\w.-]+\.\w+)")


def take_inventory(executor: Executor | None, graph: Graph, experiments: list[Experiment]) -> Inventory:
    modules = executor.machine.modules.all if executor else []
    venues = set()
    for call in executor.program.calls(*EFFECTS) if executor else ():
        addresses = (word for name, value in call.fields if name == "url" for word in words_of(value))
        hosts = [found[1] for word in addresses if (found := _HOST.match(word))]
        venues.update(
            hosts
            or [
                "a venue over HTTP" if is_raw(call) else "an unknown client" if call.guessed else call.operation.library
            ]
        )
    packages = {
        package_of(specifier)
        for module in modules
        for specifier in module.outline.specifiers
        if executor
        and not specifier.startswith((".", "node:"))
        and not executor.machine.modules.is_local(module, specifier)
        if not (module.outline.language == "python" and package_of(specifier) in sys.stdlib_module_names)
    }
    return Inventory(
        venues=sorted(venues),
        stages=[stage for stage, kinds in _STAGES.items() if graph.nodes(*kinds)],
        packages=sorted(packages),
        experiments={each.path.stem: each.status or "no status" for each in experiments},
        languages=sorted({module.outline.language for module in modules}),
        files=len(modules),
        lines=sum(module.outline.lines for module in modules),
    )
