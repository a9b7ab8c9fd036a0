"""The call graph, and the points-to analysis that it rests on."""
