"""Turns what the flow analysis saw into facts. Whether they make a chain is for the queries to say."""
