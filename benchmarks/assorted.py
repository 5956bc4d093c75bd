"""The calls of packs/assorted, ten operators of the zoo's kinds, and their peers in torch."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from . import assorted_loops, peers
from .operators import Call, Peer
from .user_packs import ROOT
from .workloads import Array, normal

PACK = ROOT / "benchmarks" / "packs" / "assorted"


@functools.cache
def _numba(name: str) -> Peer:
    import numba

    # The shared zoo's flags: all of fast-math but the two that assume away NaN and infinity.
    fast = {"reassoc", "contract", "arcp", "nsz", "afn"}
    jitted: Peer = numba.njit(getattr(assorted_loops, name), fastmath=fast, error_model="numpy")
    return jitted


def _call(name: str, description: str, args: tuple[Any, ...], **rest: Any) -> Call:
    """With whichever of the loops and their gradient there are for Numba."""
    if hasattr(assorted_loops, name):
        rest["others"] = {"Numba": _numba(name)}
    if hasattr(assorted_loops, f"{name}_grad"):
        rest.setdefault("adjoint", lambda *args: partial(_numba(f"{name}_grad"), *args))
    return Call(PACK, name, description, args, **rest)


def _uniform(low: float, high: float, *shape: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).uniform(low, high, shape).astype(np.float32)


def _integers(low: int, high: int, *shape: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).integers(low, high, shape)


def triangle_update() -> Call:
    args = normal((128, 128, 32)), normal((128, 128, 32), 1)
    peer = partial(peers.load_torch(1).einsum, "ikc,jkc->ijc")
    return _call("triangle_update", "128 residues, 32 channels", args, differentiate=(0, 1), torch=peer)


def kernel_density() -> Call:
    def peer(queries: Any, points: Any, weights: Any, bandwidth: float) -> Any:
        squared = (queries[:, None] - points).square().sum(2)
        return ((squared / (-2 * bandwidth**2)).exp() * weights).sum(1)

    args = normal((2000, 3)), normal((2000, 3), 1), _uniform(0, 1, 2000), 0.5
    return _call("kernel_density", "2,000 by 2,000 points in 3D", args, differentiate=(0, 1, 2), torch=peer)


def skinning() -> Call:
    def peer(vertices: Any, weights: Any, poses: Any, bones: Any) -> Any:
        blend = (poses[:, bones] * weights[:, :, None, None]).sum(2)
        return (blend[..., :3] * vertices[:, None]).sum(3) + blend[..., 3]

    V = 6890
    args = normal((V, 3)), _uniform(0, 0.5, V, 4), normal((32, 24, 3, 4), 1), _integers(0, 24, V, 4)
    return _call("skinning", "32 poses, 6,890 vertices of 4 bones", args, differentiate=(0, 1, 2), torch=peer)


def tridiagonal_solve() -> Call:
    def adjoint(*args: Array) -> Peer:
        return partial(_numba("tridiagonal_solve_grad"), *args[:3], _numba("tridiagonal_solve")(*args))

    shape = 1000, 500
    args = (
        _uniform(-1, 1, *shape),
        _uniform(3, 4, *shape, seed=1),
        _uniform(-1, 1, *shape, seed=2),
        normal(shape),
    )
    return _call(
        "tridiagonal_solve", "1,000 systems of 500", args, differentiate=(0, 1, 2, 3), adjoint=adjoint
    )


def bev_pool() -> Call:
    def peer(features: Any, depths: Any, cells: Any, size: int) -> Any:
        rows = (depths[:, :, None] * features[:, None]).flatten(0, 1)
        return features.new_zeros(size + 1, rows.shape[1]).index_add(0, cells.flatten() + 1, rows)[1:]

    P, D, size = 4224, 41, 128 * 128
    args = normal((P, 80)), _uniform(0, 1, P, D), _integers(-size // 4, size, P, D).clip(-1), size
    return _call("bev_pool", "4,224 pixels, 41 depths, 80 channels", args, differentiate=(0, 1), torch=peer)


def diffuse() -> Call:
    def peer(x: Any, edge: float, rate: float) -> Any:
        wide = pad(x, (1, 1, 1, 1), "replicate")
        gaps = [
            other - x
            for other in (wide[:, :-2, 1:-1], wide[:, 2:, 1:-1], wide[:, 1:-1, :-2], wide[:, 1:-1, 2:])
        ]
        return x + rate * sum(gap / (1 + (gap / edge) ** 2) for gap in gaps)

    pad = peers.load_torch(1).nn.functional.pad
    return _call("diffuse", "3×480×640", (normal((3, 480, 640)), 1.0, 0.2), differentiate=(0,), torch=peer)


def gabor_bank() -> Call:
    def peer(x: Any, frequency: Any, width: Any, taps: int) -> Any:
        offset = torch.arange(taps) - (taps - 1) / 2
        filters = (-0.5 * (offset / width[:, None]) ** 2).exp() * (frequency[:, None] * offset).cos()
        return torch.conv1d(x[:, None], filters[:, None])

    torch = peers.load_torch(1)
    args = normal((4, 8000)), _uniform(0.1, 3, 40), _uniform(5, 20, 40, seed=1), 101
    return _call(
        "gabor_bank", "4×8,000 samples, 40 filters of 101", args, differentiate=(0, 1, 2), torch=peer
    )


def black_scholes() -> Call:
    def peer(spot: Any, strike: Any, years: Any, volatility: Any, rate: float) -> Any:
        spread = volatility * years.sqrt()
        d1 = ((spot / strike).log() + rate * years) / spread + spread / 2
        paid = strike * (-rate * years).exp() * (1 + ((d1 - spread) / math.sqrt(2)).erf())
        return (spot * (1 + (d1 / math.sqrt(2)).erf()) - paid) / 2

    ranges = (50, 150), (50, 150), (0.1, 2), (0.1, 0.6)
    args = *(_uniform(low, high, 1_000_000, seed=seed) for seed, (low, high) in enumerate(ranges)), 0.03
    return _call("black_scholes", "a million options", args, differentiate=(0, 1, 2, 3), torch=peer)


def block_match() -> Call:
    def peer(frame: Any, previous: Any, block: int, reach: int) -> Any:
        H, W = frame.shape
        gaps = (previous.short().unfold(0, H, 1).unfold(1, W, 1) - frame.short()).abs()
        return (
            gaps.reshape(reach, reach, H // block, block, W // block, block)
            .sum((3, 5))
            .permute(2, 3, 0, 1)
            .int()
        )

    frames = _integers(0, 256, 288, 352), _integers(0, 256, 296, 360, seed=1)
    args = *(frame.astype(np.uint8) for frame in frames), 16, 9
    return _call("block_match", "288×352 bytes, blocks of 16, 81 shifts", args, torch=peer)


def sphere_trace() -> Call:
    rays = normal((128 * 128, 3)) * np.array([0.3, 0.3, 0], np.float32) + np.array([0, 0, 1], np.float32)
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    args = (
        rays,
        normal((32, 3), 1) * 1.5 + np.array([0, 0, 7], np.float32),
        _uniform(0.3, 0.7, 32),
        24,
        0.01,
        12.0,
    )
    # A ray that grazes a sphere ends where a rounding decides. The conformance tests check the results.
    return _call("sphere_trace", "128×128 rays, 32 spheres", args, differentiate=(1, 2), checked=False)


CALLS: dict[str, Callable[[], Call]] = {
    make.__name__: make
    for make in (
        *(triangle_update, kernel_density, skinning, tridiagonal_solve, bev_pool),
        *(diffuse, gabor_bank, black_scholes, block_match, sphere_trace),
    )
}
DIFFERENTIABLE = [name for name in CALLS if name != "block_match"]
