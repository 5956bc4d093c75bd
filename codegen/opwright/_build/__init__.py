"""The last stage: run the generator, compile its C, and put the package in place."""

from .native import Options
from .pipeline import build, generate, stale_files
from .project import Project

__all__ = ["Options", "Project", "build", "generate", "stale_files"]
