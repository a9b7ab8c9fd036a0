- id: graphlens
  name: graphlens
  description: Find failures that travel through the project with nobody told.
  entry: graphlens chains
  args: [--fail-on, critical]
  language: python
  language_version: ">=3.11"
  # A chain crosses files, so the whole project is read whichever of them changed.
  pass_filenames: false
  always_run: true
