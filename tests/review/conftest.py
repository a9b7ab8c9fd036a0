import json
import shlex
import sys
from pathlib import Path

import pytest


class Reader:
    def __init__(self, folder, cli):
        self._folder, self._cli = folder, cli
        self.command = shlex.join([sys.executable, "-S", str(Path(__file__).with_name("reader.py")), str(folder)])

    def review(self, *options, **script):
        """Runs `graphlens review`. `script` has the answer to each kind of question, or a list of two attempts."""
        (self._folder / "script.json").write_text(json.dumps(script))
        (self._folder / "calls.jsonl").write_text("")
        return self._cli("review", "--with", self.command, "--reader", "script", *options)

    @property
    def calls(self):
        return [json.loads(line) for line in (self._folder / "calls.jsonl").read_text().splitlines()]


@pytest.fixture
def reader(tmp_path_factory, cli):
    return Reader(tmp_path_factory.mktemp("reader"), cli)
