"""A stand-in for a backtest: it reads a configuration and writes `result.json`, as a lab's runner does."""

import argparse
import json
from pathlib import Path

import yaml

parser = argparse.ArgumentParser()
parser.add_argument("--config", type=Path, required=True)
parser.add_argument("--output-dir", type=Path, required=True)
arguments = parser.parse_args()

execution = yaml.safe_load(arguments.config.read_text())["execution"]
size = execution["position_size"]
edge = 0.008 * (execution["fill_probability"] - 0.15) - execution["cost_per_trade"] / size - 4e-7 * size
result = {"metrics": {"test": {"primary_metric": round(edge / 0.011 * 365**0.5, 4)}}}
(arguments.output_dir / "result.json").write_text(json.dumps(result))
