"""Decides from a table's first rows whether it is a ledger, and which column plays which role. It needs no polars."""
