"""Works on books: which belong together, what each fill books, where two differ, and the round trips."""
