"""Loads each pack's compiled library, and keeps the settings that all of them share.

A package of any age imports `Library` from here before anything else that is private, and so learns that
it must be rebuilt. This module's name and the arguments of `Library` therefore never change.
"""

from __future__ import annotations

import importlib
import operator
import os
import threading
from functools import cached_property
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ._fingerprint import runtime_fingerprint
from ._shapes.errors import SizeOverflowError

if TYPE_CHECKING:
    from ._cuda.library import CudaLibrary

#: Raise this when packages generated before a change of the runtime's Python would not work with it.
INTERFACE = 3
MAX_THREADS = 1024
ISAS = ("baseline", "avx2", "avx512")

# By ow_code, from OW_VALUE_ERROR on.
ERRORS = (ValueError, IndexError, ZeroDivisionError, SizeOverflowError, MemoryError, TypeError, ValueError)
_INTERRUPTED = 8  # OW_INTERRUPTED

_loaded: list[Library] = []


class Library:
    """The extension module of the package `module`, once it has been seen to match."""

    def __init__(self, module: str, fingerprint: str, interface: int) -> None:
        if interface != INTERFACE:
            raise _refusal(module, "it was generated for another version of opwright")
        try:
            native = importlib.import_module(f"{module}._native")
        except ImportError as error:
            if error.name == "_cffi_backend":
                raise
            missing = isinstance(error, ModuleNotFoundError)
            problem = "is missing" if missing else f"cannot be loaded ({error})"
            raise _refusal(module, f"its compiled library {problem}") from None
        self.ffi: Any = native.ffi
        self.lib: Any = native.lib
        if self._text(self.lib.ow_fingerprint()) != fingerprint:
            raise _refusal(module, "its compiled library does not match its Python wrappers")
        if self._text(self.lib.ow_runtime_fingerprint()) != runtime_fingerprint():
            raise _refusal(module, "its library was compiled for another version of the opwright runtime")
        #: The functions of `include/ow/python.c`.
        self.calls: Any = _second_module(native, "_calls")
        self.module, self.fingerprint = module, fingerprint
        _loaded.append(self)
        if _loaded[0].lib is not self.lib:
            self.lib.ow_use_pool(_loaded[0].lib.ow_own_pool())
        self._raised: list[BaseException] = []
        # Python runs its pending signal handlers on entering any function, so this one has nothing to do.
        self.ffi.def_extern("ow_run_handlers", error=1, onerror=self._keep)(lambda: 0)
        self._listen()
        os.register_at_fork(after_in_child=self._listen)

    @property
    def has_cuda(self) -> bool:
        return self._cuda_path.is_file()

    @property
    def _cuda_path(self) -> Path:
        return Path(str(importlib.import_module(self.module).__file__)).with_name("_cuda.so")

    @cached_property
    def cuda(self) -> CudaLibrary:
        """The kernels for the GPU. ValueError says how to build them if they are missing."""
        from ._cuda.library import CudaLibrary

        return CudaLibrary(self.module, self._cuda_path, self.fingerprint)

    def error(self, code: int) -> BaseException:
        """The exception for this thread's last failed call."""
        if code == _INTERRUPTED:
            return self._raised.pop() if self._raised else KeyboardInterrupt()
        return ERRORS[code - 1](self._text(self.lib.ow_last_error()))

    def get_isa(self) -> str:
        return self._text(self.lib.ow_get_isa())

    def set_isa(self, name: str) -> None:
        if name not in ISAS or not self.lib.ow_set_isa(name.encode()):
            raise ValueError(f"the instruction set {name!r} was not compiled, or cannot run here")

    def isas(self) -> list[str]:
        """The instruction sets that `set_isa` accepts. Do not call it while kernels are running."""
        current = self.get_isa()
        usable = [name for name in ISAS if self.lib.ow_set_isa(name.encode())]
        self.set_isa(current)
        return usable

    def _listen(self) -> None:
        self.lib.ow_set_listener(self.lib.ow_run_handlers, threading.main_thread().ident)

    def _keep(self, kind: object, error: BaseException, traceback: object) -> None:
        """Holds what a signal handler raised, until the kernel has stopped."""
        self._raised[:] = [error.with_traceback(None)]

    def _text(self, pointer: Any) -> str:
        # A long message is cut to the C buffer's length, maybe inside a character.
        return str(self.ffi.string(pointer), "utf-8", "replace")


def set_num_threads(count: int) -> None:
    """Sets how many threads a kernel may use, for every pack in this process."""
    if isinstance(count, bool) or not hasattr(count, "__index__"):
        raise TypeError(f"set_num_threads: count must be an integer, got {count!r}")
    if not 1 <= count <= MAX_THREADS:
        raise ValueError(f"set_num_threads: count must be from 1 to {MAX_THREADS}, got {count}")
    _pool_owner().ow_set_num_threads(operator.index(count))


def get_num_threads() -> int:
    """How many threads a kernel may use."""
    return int(_pool_owner().ow_get_num_threads())


def _pool_owner() -> Any:
    if not _loaded:
        raise RuntimeError("there is no thread pool until a pack has been imported")
    return _loaded[0].lib


def _second_module(extension: ModuleType, name: str) -> ModuleType:
    loader = ExtensionFileLoader(f"{extension.__package__}.{name}", str(extension.__file__))
    return loader.create_module(ModuleSpec(loader.name, loader, origin=loader.path))


def _refusal(module: str, reason: str) -> ImportError:
    remedy = "Rebuild it with `opwright build` (or `make`), or reinstall it"
    return ImportError(f"cannot import {module}: {reason}. {remedy}.", name=module)
