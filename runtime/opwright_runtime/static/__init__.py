"""Static programs: build a graph of operators once, then run it, differentiate it or save it."""

from ._executor import Executor
from ._gradients import gradients
from ._program import Program, Variable, data, default_main_program, default_startup_program, program_guard
from ._saved import ProgramError, load_inference_model, save_inference_model

__all__ = [
    "Executor",
    "Program",
    "ProgramError",
    "Variable",
    "data",
    "default_main_program",
    "default_startup_program",
    "gradients",
    "load_inference_model",
    "program_guard",
    "save_inference_model",
]
