"""Functions as control-flow graphs in static single assignment (SSA) form."""

from graphlens.source.ssa.builder import compile_function
from graphlens.source.ssa.code import Code
from graphlens.source.ssa.instructions import Guard, Instruction, Loop, Op, bits

__all__ = ["Code", "Guard", "Instruction", "Loop", "Op", "bits", "compile_function"]
