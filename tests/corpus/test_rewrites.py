"""A rewritten program does what it did before. These programs are the test's own, so they may be run."""

import shutil
import subprocess
import sys
from random import Random

import pytest

from benchmarks.corpus.rewrites import REWRITES
from benchmarks.corpus.rewrites.editing import rewritten
from benchmarks.corpus.trees import write_files

PYTHON = {
    "desk.py": '''"""A desk."""
import json
from dataclasses import dataclass

FEE = 2
tally = {"sent": 0}


@dataclass
class Ticket:
    amount: int
    indent: int = 1


def charge(amount):
    return amount + FEE


class Desk:
    def __init__(self, limit):
        self.limit, self.booked = limit, []

    def _note(self, ticket):
        self.booked.append(ticket)

    def count(self):
        return [each.amount for each in self.booked].count(3)

    def book(self, amount, *, urgent=False):
        total = charge(amount)
        ticket = Ticket(amount=total)
        self._note(ticket)
        tally["sent"] += 1
        line = json.dumps({"total": total, "urgent": urgent}, indent=self.booked[0].indent)
        try:
            print(f"{line} {self.limit // amount}")
        except ZeroDivisionError as error:
            print(error)
        return getattr(self, "limit") + tally["sent"]
''',
    "main.py": """from desk import Desk


def run():
    desk = Desk(limit=9)
    for amount in (1, 0):
        answer = desk.book(amount, urgent=True)
        print(answer, desk.count())


run()
""",
}
SCRIPT = {
    "desk.mjs": """const FEE = 2;
const tally = { sent: 0 };

function charge(amount) {
  return amount + FEE;
}

export class Desk {
  booked = [];

  constructor(limit) {
    this.limit = limit;
  }

  async book({ amount, urgent = false }) {
    const total = charge(amount);
    this.booked.push(total);
    tally.sent += 1;
    const line = await Promise.resolve(JSON.stringify({ total, urgent }));
    if (urgent) console.log(`${line} ${this.limit}`);
    return this.booked.length + tally.sent;
  }
}
""",
    "main.mjs": """import { Desk } from "./desk.mjs";

async function run() {
  const desk = new Desk(9);
  for (const amount of [1, 0]) {
    const answer = await desk.book({ amount, urgent: true });
    console.log(answer);
  }
}

await run();
""",
}
NEEDS_NODE = pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
SEEDS = range(6)


def rewrite_of(files, name, seed):
    return rewritten({file: text.encode() for file, text in files.items()}, REWRITES[name], Random(seed))


@pytest.mark.parametrize("name", REWRITES)
@pytest.mark.parametrize(
    ("files", "command"),
    [(PYTHON, [sys.executable, "main.py"]), pytest.param(SCRIPT, ["node", "main.mjs"], marks=NEEDS_NODE)],
    ids=["python", "javascript"],
)
def test_a_rewritten_program_prints_the_same(name, files, command, tmp_path, monkeypatch):
    if (name, files) == ("move_handlers", SCRIPT):
        pytest.skip("it applies to Python and TypeScript")
    monkeypatch.setenv("OTHER", '{"status": "filled"}')
    changed = [each.files for seed in SEEDS if (each := rewrite_of(files, name, seed)).changed]
    assert changed
    outputs = set()
    for number, version in enumerate([{file: text.encode() for file, text in files.items()}, *changed[:2]]):
        write_files(tmp_path / str(number), version)
        outputs.add(subprocess.check_output(command, cwd=tmp_path / str(number)))
    assert len(outputs) == 1


@pytest.mark.parametrize("files", [PYTHON, SCRIPT], ids=["python", "javascript"])
def test_the_projects_own_names_go(files):
    text = b"".join(rewrite_of(files, "meaningless_names", 0).files.values()).decode()
    assert [name for name in ("Desk", "charge", "FEE", "tally", "sent", "book", "answer") if name in text] == []


@pytest.mark.parametrize("name", ["blank_lines", "extract_helpers", "move_to_other_files", "add_callers"])
def test_a_line_is_traced_to_where_it_was(name):
    old = PYTHON["desk.py"].splitlines().index("        self.booked.append(ticket)") + 1
    for seed in SEEDS:
        rewrite = rewrite_of(PYTHON, name, seed)
        [place] = [
            (file, number)
            for file, content in rewrite.files.items()
            for number, line in enumerate(content.splitlines(), 1)
            if b"booked.append" in line
        ]
        assert ("desk.py", old) in rewrite.origins(*place)


def test_a_loop_that_shares_a_name_with_a_parameter_is_not_moved():
    files = {"main.ts": "function show(each) { console.log(each); }\nfor (const each of [1]) show(each);\n"}
    assert b"for (const each" in rewrite_of(files, "move_to_other_files", 0).files["main.ts"]
