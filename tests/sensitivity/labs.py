"""A small lab whose answers are known in closed form."""

from datetime import date, timedelta

PROPOSAL = """\
execution_audit:
  trigger: "every_10_cycles"
  also_on: "human_checkpoint"
  checks:
    - name: "fill_probability_sensitivity"
      param_path: "execution.fill_probability"
      sweep_values: [0.30, 0.40, 0.50, 0.60, 0.70, 0.80]
      apply_to: "production_champion"
    - name: "cost_model_sensitivity"
      param_path: "execution.cost_per_trade"
      sweep_multipliers: [0.5, 1.0, 1.5, 2.0, 3.0]
      apply_to: "production_champion"
    - name: "position_size_impact"
      param_path: "execution.position_size"
      sweep_values: [50, 100, 500, 1000, 5000]
      apply_to: "production_champion"
"""
BASELINE = """\
production_baseline:
  experiment_id: base
  config:
    execution:
      fill_probability: 0.6
      cost_per_trade: 1
      position_size: 100
      fee_bps: 50
      slippage_bps: 10
      fee: 0.001
      batch_size: 32
"""


def plan(*checks, around=BASELINE):
    """Each check is the inside of a YAML mapping."""
    return around + "execution_audit:\n  checks:\n" + "".join(f"    - {{{check}}}\n" for check in checks)


def fills(exits=(106, 106, 106, 96, 96) * 4, depth=None):
    """One unit is bought at 100 and sold each day, for fees of 1. By default 12 trades net 5 and 8 lose 5."""
    rows = ["time,market,side,quantity,price,fee" + (",depth_consumed" if depth else "")]
    for number, price in enumerate(exits):
        day, tail = date(2026, 1, 1) + timedelta(number), f",{depth}" if depth else ""
        rows += [f"{day}T09:00:00Z,SOL-USD,buy,1,100,0.5{tail}", f"{day}T15:00:00Z,SOL-USD,sell,1,{price},0.5{tail}"]
    return "\n".join(rows) + "\n"


def column(curve, name="metric"):
    return {row["value"]: row["figures"].get(name, row.get(name)) for row in curve["rows"]}


def rules(report):
    return sorted(each["rule"] for each in report["findings"] if each["rule"] != "uncalibrated-assumption")
