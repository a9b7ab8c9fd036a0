"""The flow analysis: an interpreter that runs the project on abstract values, and walks each ending of its calls."""
