"""What persons and second readers say, as kept in `graphlens-review.json`."""
