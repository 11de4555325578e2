"""Run-time compilation: from an instance's id to its program, and on to a code object."""

from tilewright.rtc.bridge import Cache, CompileError
from tilewright.rtc.compilers import compile_program
from tilewright.rtc.program import Program, program_of

__all__ = ["Cache", "CompileError", "Program", "compile_program", "program_of"]
