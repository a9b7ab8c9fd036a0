"""Times graphlens beside its peers, every command on small and large inputs, and ten times the input.

    python benchmarks/run.py FOLDER [--chain-rules SEMGREP.yml] [--only peers,commands,scaling] [--inputs viem,PATH]

The pinned inputs and peers are installed into FOLDER on first use, which needs npm. The tables are Markdown. Times are
median wall seconds, so run it on a quiet machine. A figure that is short of its target says MISSED.
"""

import argparse
import json
import os
import platform
import shutil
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
        files = sorted((path for path in project.rglob("*") if path.suffix in SOURCE), key=os.path.getsize)
        is_typed = any(path.suffix == ".ts" for path in files)
        oxlint = pinned.oxlint(self.options.folder, project) if is_typed else None
        time.sleep(SETTLING_NS / 1e9)  # in real use, most files were not written a moment ago
        job = self.cold(CHAINS, project)
        cold, memory = job.seconds(self.runs), job.megabytes()
        edited = files[len(files) * 9 // 10]
        edit = Job(CHAINS, project, self.cache, lambda: edited.write_bytes(edited.read_bytes() + b"\nedited();\n"))
        rerun = edit.seconds(self.runs)
        if json.loads(edit.output)["findings"] != json.loads(job.output)["findings"]:
            sys.exit(f"{project.name}: the rerun's findings differ from the cold run's")

        def beside(command: list[str] | None, ours: float, target: float | None) -> str:
            theirs = command and Job(command, project, self.cache).seconds(self.runs)
            return f"{theirs:.2f} s, {at_least(theirs / ours, target)}" if theirs else ""

        rules = self.options.chain_rules
        row(
            project.name,
            f"{sum(path.read_bytes().count(bytes([10])) for path in files):,}",
            f"{cold:.2f} s",
            at_most(memory, MEGABYTES.get(project.name, 1000), "{:.0f} MB"),
            beside(rules and pinned.semgrep(self.options.folder, rules.resolve()), cold, 10),
            beside(pinned.semgrep(self.options.folder, None), cold, 2),
            f"{rerun:.2f} s",
            beside(oxlint, rerun, RERUN_AGAINST_OXLINT.get(project.name)),
        )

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
        heading("Ten times the input (at most 12x)", "input", "findings", "seconds", "time", "MB", "memory")
        for write, units in SCALED.items():
            jobs = [self.cold(CHAINS, self.written(f"{write.__name__}{n}", {write: n})) for n in (units, 10 * units)]
            seconds, memory = [job.seconds(self.runs) for job in jobs], [job.megabytes() for job in jobs]
            row(
                f"{write.__name__}, {units:,} units",
                " to ".join(f"{len(json.loads(job.output)['findings']):,}" for job in jobs),
                "{:.2f} to {:.2f}".format(*seconds),
                at_most(seconds[1] / seconds[0], 12, "{:.1f}x"),
                "{:.0f} to {:.0f}".format(*memory),
                at_most(memory[1] / memory[0], 12, "{:.1f}x"),
            )


def _with(*arguments: str):
    return lambda folder: [GRAPHLENS, *arguments]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=lambda name: Path(name).resolve())
    parser.add_argument("--chain-rules", type=Path, help="Semgrep rules for the same faults; else that column is empty")
    parser.add_argument("--only", default="peers,commands,scaling")
    parser.add_argument("--inputs", default=",".join(pinned.INPUTS), help="pinned names, or folders of your own")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        parts = {"peers": bench.peers, "commands": bench.commands, "scaling": bench.scaling}
        if unknown := set(options.only.split(",")) - set(parts):
            parser.error(f"--only takes {', '.join(parts)}, not {', '.join(sorted(unknown))}")
        for name in options.only.split(","):
            parts[name]()


if __name__ == "__main__":
    main()
