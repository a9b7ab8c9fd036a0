"""The facts that rules share, each worked out once from the call graph."""
