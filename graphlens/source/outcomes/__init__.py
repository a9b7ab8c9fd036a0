"""What the program does after each way in which an outside call can end."""
