mission: "Fade short moves in SOL with resting orders."

production_baseline:
  experiment_id: "fade_v3"
  config:
    execution:
      fill_probability: 0.60
      cost_per_trade: 0.80
      position_size: 500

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
      realistic_range: [0.6, 1.2]
      apply_to: "production_champion"
    - name: "position_size_impact"
      param_path: "execution.position_size"
      sweep_values: [50, 100, 500, 1000, 5000]
      realistic_range: [100, 600]
      apply_to: "production_champion"
