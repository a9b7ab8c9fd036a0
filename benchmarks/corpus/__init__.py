"""Measures graphlens on labelled faults in public repositories. README.md in this folder says how."""
