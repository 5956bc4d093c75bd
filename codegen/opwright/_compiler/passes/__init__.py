"""Rewrites of a kernel's IR. `pipeline` gives their order."""
