"""Reads English sentences against the lexicon: words, then concepts, then clauses, then frames."""
