"""Turns a recognised table into a book: one typed polars table of events, oldest first."""
