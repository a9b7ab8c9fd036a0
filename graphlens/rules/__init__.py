"""Runs the queries and builds findings from their rows."""
