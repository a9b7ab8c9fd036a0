"""How far a result rests on its execution assumptions."""
