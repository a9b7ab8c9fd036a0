"""States the shared facts as nodes of the graph, for the queries to join."""
