"""Which modules are the collector, the scorer or the strategy. The settings say so, or else their paths do."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from graphlens.audit.knowledge import named
from graphlens.project.patterns import Patterns
from graphlens.settings.audit import AuditSettings
from graphlens.source.view import Module

_APPENDING = ("appendFile", "appendFileSync", "createWriteStream", "writerow")


@dataclass(frozen=True)
class Parts:
    folder: Path
    settings: AuditSettings

    def is_collector(self, module: Module | None) -> bool:
        return self._matches(module, tuple(self.settings.collector), "collector")

    def is_backtest(self, module: Module | None) -> bool:
        return self._matches(module, tuple(self.settings.scorer), "backtest")

    def is_scorer(self, module: Module | None) -> bool:
        """Wider than `is_backtest`: a module named for scores may only score signals."""
        return self._matches(module, tuple(self.settings.scorer), "scorer", "backtest")

    def is_strategy(self, module: Module | None) -> bool:
        return self._matches(module, tuple(self.settings.strategy), "strategy")

    def is_audited(self, module: Module) -> bool:
        """Whether the audit needs a module even if it reaches no venue."""
        mentions = module.outline.mentions
        appends = not mentions.isdisjoint(_APPENDING) and any(named(name, "market_data") for name in mentions)
        return appends or self.is_scorer(module) or self.is_collector(module)

    def _matches(self, module: Module | None, patterns: tuple[str, ...], *kinds: str) -> bool:
        if module is None:
            return False
        inner = module.path.as_posix().removeprefix(f"{self.folder.as_posix()}/")
        if patterns:
            parents = (f"{each}/" for each in PurePosixPath(inner).parents)
            return any(map(Patterns(patterns).match, (inner, *parents)))
        return any(named(piece, *kinds) for piece in inner.rpartition(".")[0].split("/"))
