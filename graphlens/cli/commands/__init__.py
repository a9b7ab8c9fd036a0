"""One module a command. Each defines `command`, and imports what it needs inside it.

A module that needs more than typer offers also defines `Command`, its subclass of `TyperCommand`.
"""
