- id: graphlens
  name: graphlens
  description: Find failures that travel through the project with nobody told.
  entry: graphlens chains
  args: [--fail-on, critical]
  language: python
  # The interpreter must be Python 3.11 or later. Set language_version where `python3` is older.
  language_version: python3
  # A chain crosses files, so the whole project is read whichever of them changed.
  pass_filenames: false
  always_run: true
