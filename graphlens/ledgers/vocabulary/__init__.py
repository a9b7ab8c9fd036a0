"""What the words, numbers, times and market names in a ledger mean, one value at a time."""
