"""CPU time to import the models and answer a typical project's questions, against parsing every model file."""

import statistics
import subprocess
import sys

# The graph store and the settings are imported by any run, with or without source.
SETUP = "import time, json, pyoxigraph, graphlens.source, graphlens.settings; start = time.process_time()\n"
LOAD = """
from graphlens.source.models import load_models
models = load_models(graphlens.settings.Settings())
"""
QUESTIONS = """
imported = frozenset({"ccxt", "axios", "ws", "node:fs", "dotenv", "zod"})
for name in ("createOrder", "cancelOrder", "fetchBalance", "fetchTicker", "amountToPrecision"):
    models.operation("ccxt", ("binance", name), "typescript")
for name in ("placeOrder", "map", "push", "get", "toFixed"):
    models.guess(("client", name), imported, "typescript")
models.route(models.operation("axios", ("post",), "typescript"), "POST", "{}/v1/orders", frozenset())
"""
EVERYTHING = """
from graphlens.source.models.loading import Nodes, shipped_files
for file in shipped_files():
    Nodes().read(file.read_text())
"""


def milliseconds(code: str) -> float:
    command = [sys.executable, "-c", f"{SETUP}{code}\nprint(time.process_time() - start)"]
    return 1000 * statistics.median(float(subprocess.check_output(command)) for _ in range(9))


if __name__ == "__main__":
    eager = milliseconds(LOAD + EVERYTHING + QUESTIONS)
    for label, code in (("import and load", LOAD), ("and a typical project's questions", LOAD + QUESTIONS)):
        taken = milliseconds(code)
        print(f"{label:36}{taken:6.1f} ms  {taken / eager:.2f} of parsing every file ({eager:.1f} ms)")
