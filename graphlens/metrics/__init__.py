"""What a strategy earned, and how far that can be believed."""
