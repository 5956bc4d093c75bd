"""The first stage: YAML with positions in, a frozen model out."""

from .diagnostics import Diagnostic, Position, SpecError
from .load import load_pack
from .model import Pack
from .render import render

__all__ = ["Diagnostic", "Pack", "Position", "SpecError", "load_pack", "render"]
