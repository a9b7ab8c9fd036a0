"""Times graphlens beside its peers, every command on small and large inputs, and ten times the input.

    python benchmarks/run.py FOLDER [--chain-rules SEMGREP.yml] [--only peers,commands,scaling] [--inputs viem,PATH]
    python benchmarks/run.py FOLDER --chain-rules SEMGREP.yml --only corpus --trees TREES [--sample 10]

The pinned inputs and peers are installed into FOLDER on first use, which needs npm. The tables are Markdown. Times are
median wall seconds, so run it on a quiet machine; on a busy one, read the processor times. TREES is the folder that
`python -m benchmarks.corpus --trees` fills. A figure that is short of its target says MISSED.
"""

import argparse
import json
import os
import platform
import random
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness import generated, pinned
from harness.measuring import GRAPHLENS, Job, at_least, at_most, heading, row

from graphlens.project.cache import SETTLING_NS

SAMPLES = Path(__file__).parents[1] / "samples"
CHAINS = [GRAPHLENS, "chains", "--format", "json"]
SOURCE = (".ts", ".tsx", ".js", ".py")
MEGABYTES = {"viem": 500}
RERUN_AGAINST_OXLINT = {"viem": 2, "effect": 2}
#: Each kind of input, and the units in its smaller size.
SCALED = {generated.typescript: 100, generated.python: 100, generated.document: 30, generated.ledger: 50_000}
#: How many times as fast as Semgrep a cold run should be: on each repository, and by geometric mean.
ON_EACH, ON_AVERAGE = 3, 6
#: A rerun should take under this share of a cold run, or under this many seconds.
RERUN_SHARE, RERUN_SECONDS = 1 / 3, 1.5
QUERY = "SELECT ?kind (COUNT(?node) AS ?count) { ?node a ?kind } GROUP BY ?kind"
API = "import graphlens; analysis = graphlens.analyze('.'); print(analysis.verdict, len({}))"


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch, self.runs = options, scratch, options.runs
        self.cache = scratch / "cache"

    def cold(self, command: list[str], folder: Path) -> Job:
        return Job(command, folder, self.cache, lambda: shutil.rmtree(self.cache, ignore_errors=True))

    def written(self, name: str, sizes: dict) -> Path:
        (folder := self.scratch / name).mkdir()
        for write, units in sizes.items():
            write(folder, units)
        return folder

    def peers(self) -> None:
        heading(
            "Beside the peers, with how many times as fast graphlens is",
            *("input", "lines", "cold", "memory", "Semgrep, chain rules (10x)", "Semgrep, trivial rule (2x)"),
            *("rerun after an edit", "oxlint --type-aware (2x on viem, effect)"),
        )
        for name in self.options.inputs.split(","):
            original = pinned.install_input(self.options.folder, name) if name in pinned.INPUTS else Path(name)
            project = self.scratch / "inputs" / original.resolve().name
            shutil.copytree(original, project, symlinks=True, ignore=shutil.ignore_patterns(".*", "node_modules"))
            self._compare(project)

    def _compare(self, project: Path) -> None:
        files = _source_in(project)
        is_typed = any(path.suffix == ".ts" for path in files)
        oxlint = pinned.oxlint(self.options.folder, project) if is_typed else None
        time.sleep(SETTLING_NS / 1e9)  # in real use, most files were not written a moment ago
        job = self.cold(CHAINS, project)
        cold, memory = job.seconds(self.runs), job.megabytes()
        edited = files[len(files) * 9 // 10]
        edit = Job(CHAINS, project, self.cache, lambda: _edit(edited))
        rerun = edit.seconds(self.runs)
        if json.loads(edit.output)["findings"] != json.loads(job.output)["findings"]:
            sys.exit(f"{project.name}: the rerun's findings differ from the cold run's")

        def beside(command: list[str] | None, ours: Job, seconds: float, target: float | None) -> str:
            if not command:
                return ""
            theirs = (peer := Job(command, project, self.cache)).seconds(self.runs)
            by_processor = f"processor {peer.processor:.1f} s, {peer.processor / ours.processor:.1f}x"
            return f"{theirs:.2f} s, {at_least(theirs / seconds, target)} ({by_processor})"

        rules = self.options.chain_rules
        row(
            project.name,
            f"{_lines(files):,}",
            f"{cold:.2f} s (processor {job.processor:.1f} s)",
            at_most(memory, MEGABYTES.get(project.name, 1000), "{:.0f} MB"),
            beside(rules and pinned.semgrep(self.options.folder, rules.resolve()), job, cold, 10),
            beside(pinned.semgrep(self.options.folder, None), job, cold, 2),
            f"{rerun:.2f} s",
            beside(oxlint, edit, rerun, RERUN_AGAINST_OXLINT.get(project.name)),
        )

    def corpus(self) -> None:
        heading(
            "The corpus beside Semgrep, with how many times as fast graphlens is",
            *("repository", "lines", "cold", "Semgrep", f"by the clock ({ON_EACH}x)"),
            *("processor: cold", "Semgrep", "by processor time", "rerun after an edit", "processor", "unchanged"),
        )
        ratios = [self._beside_semgrep(tree) for tree in self._sample()]
        clock, processor = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
        row(f"geometric mean ({ON_AVERAGE}x)", "", "", "", at_least(clock, ON_AVERAGE), "", "", f"{processor:.1f}x")
        print(f"\nLoad average: {os.getloadavg()[1]:.1f}")

    def _sample(self) -> list[Path]:
        """The open half's source, at one commit for each repository."""
        trees = sorted((self.options.trees / "open").iterdir())
        by_name = {tree.name.partition("@")[0]: tree for tree in trees if _source_in(tree)}
        chosen = list(by_name.values())
        random.Random(self.options.seed).shuffle(chosen)
        return chosen[: self.options.sample]

    def _beside_semgrep(self, tree: Path) -> tuple[float, float]:
        project = shutil.copytree(tree, self.scratch / "corpus" / tree.name)
        theirs = Job(pinned.semgrep(self.options.folder, self.options.chain_rules.resolve()), project, self.cache)
        cold, again = self.cold(CHAINS, project), Job(CHAINS, project, self.cache)
        their_seconds, seconds = theirs.seconds(self.runs), cold.seconds(self.runs)  # the files have settled by then
        again.seconds(self.runs)
        cited = [step["file"] for finding in json.loads(cold.output)["findings"] for step in finding["steps"]]
        edited = project / cited[0] if cited else _source_in(project)[-1]
        edit = Job(CHAINS, project, self.cache, lambda: _edit(edited))
        rerun = edit.seconds(self.runs)
        ratios = their_seconds / seconds, theirs.processor / cold.processor
        row(
            tree.name.partition("@")[0].replace("+", "/"),
            f"{_lines(_source_in(project)):,}",
            *(f"{seconds:.1f} s", f"{their_seconds:.1f} s", at_least(ratios[0], ON_EACH)),
            *(f"{cold.processor:.1f} s", f"{theirs.processor:.1f} s", f"{ratios[1]:.1f}x"),
            at_most(rerun, max(RERUN_SHARE * seconds, RERUN_SECONDS), "{:.1f} s"),
            *(f"{edit.processor:.1f} s", f"{again.processor:.1f} s"),
        )
        return ratios

    def commands(self) -> None:
        heading("Every command, cold", "command", "sample", "large", "large, against `chains`")
        small, large = SAMPLES / "executor", self.written("large", SCALED)
        part = {folder: self._busiest_part(folder) for folder in (small, large)}
        baseline = None
        for label, command in {
            "chains": lambda _: [GRAPHLENS, "chains"],
            **{f"chains -f {form}": _with("chains", "-f", form) for form in ("json", "markdown", "sarif", "svg")},
            "explore": _with("explore", "--no-open", "-f", "html"),
            **{f"graph -f {form}": _with("graph", "-f", form) for form in ("text", "turtle", "json-ld", "svg")},
            "impact": lambda folder: [GRAPHLENS, "impact", part[folder]],
            "query": _with("query", QUERY),
            "ledger": lambda folder: [GRAPHLENS, "ledger", *map(str, sorted(folder.rglob("*.csv")))],
            "audit": _with("audit", "."),
            **{
                f"analyze(){use}": lambda _, use=use: [sys.executable, "-P", "-c", API.format(f"analysis{use}")]
                for use in (".findings", ".to_networkx()", ".to_rdflib()")
            },
        }.items():
            quick, slow = (self.cold(command(folder), folder).seconds(self.runs) for folder in (small, large))
            baseline = baseline or slow
            target = 1.2 if label == "chains" else None
            row(f"`{label}`", at_most(quick, target, "{:.2f} s"), f"{slow:.2f} s", f"{slow / baseline:.1f}x")
        for arguments, target in (  # research.py has the large inputs of the last two
            ("--help", 0.15),
            ("explain", None),
            ("sensitivity sensitivity/branches.yaml", None),
            ("signals signals/scan.json", None),
        ):
            seconds = self.cold([GRAPHLENS, *arguments.split()], SAMPLES).seconds(3 * self.runs)
            row(f"`{arguments.split()[0]}`", at_most(seconds, target, "{:.2f} s"), "", "")

    def _busiest_part(self, folder: Path) -> str:
        (job := self.cold([GRAPHLENS, "graph", "-f", "json"], folder)).seconds(1)
        graph = json.loads(job.output)
        starts = [edge["from"] for edge in graph["edges"]]
        return max(graph["nodes"], key=lambda node: starts.count(node["id"]))["name"]

    def scaling(self) -> None:
        heading(
            "Ten times the input (at most 12x)", "input", "findings", "seconds", "time", "processor", "MB", "memory"
        )
        for write, units in {**SCALED, generated.connected: 100}.items():
            jobs = [self.cold(CHAINS, self.written(f"{write.__name__}{n}", {write: n})) for n in (units, 10 * units)]
            seconds, memory = [job.seconds(self.runs) for job in jobs], [job.megabytes() for job in jobs]
            row(
                f"{write.__name__}, {units:,} units",
                " to ".join(f"{len(json.loads(job.output)['findings']):,}" for job in jobs),
                "{:.2f} to {:.2f}".format(*seconds),
                at_most(seconds[1] / seconds[0], 12, "{:.1f}x"),
                f"{jobs[1].processor / jobs[0].processor:.1f}x",
                "{:.0f} to {:.0f}".format(*memory),
                at_most(memory[1] / memory[0], 12, "{:.1f}x"),
            )


def _source_in(folder: Path) -> list[Path]:
    """Smallest first."""
    return sorted((path for path in folder.rglob("*") if path.suffix in SOURCE and path.is_file()), key=os.path.getsize)


def _lines(files: list[Path]) -> int:
    return sum(path.read_bytes().count(b"\n") for path in files)


def _edit(file: Path) -> None:
    file.write_bytes(file.read_bytes() + b"\nedited();\n")


def _with(*arguments: str):
    return lambda folder: [GRAPHLENS, *arguments]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=lambda name: Path(name).resolve())
    parser.add_argument("--chain-rules", type=Path, help="Semgrep rules for the same faults; else that column is empty")
    parser.add_argument("--only", default="peers,commands,scaling")
    parser.add_argument("--inputs", default=",".join(pinned.INPUTS), help="pinned names, or folders of your own")
    parser.add_argument("--trees", type=Path, help="the corpus's trees, for --only corpus")
    parser.add_argument("--sample", type=int, help="how many repositories of the corpus to draw; else all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    if "corpus" in options.only.split(",") and not (options.trees and options.chain_rules):
        parser.error("--only corpus needs --trees and --chain-rules")
    options.folder.mkdir(parents=True, exist_ok=True)
    print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        parts = {"peers": bench.peers, "corpus": bench.corpus, "commands": bench.commands, "scaling": bench.scaling}
        if unknown := set(options.only.split(",")) - set(parts):
            parser.error(f"--only takes {', '.join(parts)}, not {', '.join(sorted(unknown))}")
        for name in options.only.split(","):
            parts[name]()


if __name__ == "__main__":
    main()
