"""The files under analysis."""
