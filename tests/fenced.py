"""Arrays that lie against a page that cannot be touched, so that a read past their edge is a crash."""

import ctypes
import mmap

import numpy as np

_protect = ctypes.CDLL(None, use_errno=True).mprotect
_protect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def fenced(array, side="after"):
    """A read-only copy that ends at a page boundary or, for "before", starts at one."""
    page = mmap.PAGESIZE
    inside = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, inside + 2 * page), np.uint8)
    start = page + (inside - array.nbytes if side == "after" else 0)
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    for offset, length, access in [(0, len(memory), 0), (page, inside, mmap.PROT_READ)]:
        if _protect(memory.ctypes.data + offset, length, access):
            raise OSError(ctypes.get_errno(), "mprotect failed")
    return copy
