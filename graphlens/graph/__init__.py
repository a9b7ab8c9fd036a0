"""The knowledge graph that every reader fills and every query reads."""
