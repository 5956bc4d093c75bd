"""The operators of packs/assorted for Numba, in the order that its user would give the loops.

Each `_grad` is worked out on paper, and takes the seed last. Constants are float32, as in loops.py.
"""

from __future__ import annotations

import math

import numpy as np

from .loops import HALF, INFINITY, ONE, ZERO
from .workloads import Array

ROOT_HALF = np.float32(math.sqrt(0.5))


def kernel_density(queries: Array, points: Array, weights: Array, bandwidth: float) -> Array:
    out, scale = np.empty(len(queries), np.float32), np.float32(-0.5 / bandwidth**2)
    for q in range(len(queries)):
        total = ZERO
        for n in range(len(points)):
            squared = ZERO
            for d in range(points.shape[1]):
                gap = queries[q, d] - points[n, d]
                squared += gap * gap
            total += weights[n] * np.exp(squared * scale)
        out[q] = total
    return out


def skinning(vertices: Array, weights: Array, poses: Array, bones: Array) -> Array:
    out = np.zeros((len(poses), len(vertices), 3), np.float32)
    for b in range(len(poses)):
        for v in range(len(vertices)):
            x, y, z = vertices[v, 0], vertices[v, 1], vertices[v, 2]
            for k in range(weights.shape[1]):
                pose = poses[b, bones[v, k]]
                for r in range(3):
                    out[b, v, r] += weights[v, k] * (
                        pose[r, 0] * x + pose[r, 1] * y + pose[r, 2] * z + pose[r, 3]
                    )
    return out


def skinning_grad(
    vertices: Array, weights: Array, poses: Array, bones: Array, seed: Array
) -> tuple[Array, ...]:
    vertices_grad, weights_grad, poses_grad = (
        np.zeros_like(vertices),
        np.zeros_like(weights),
        np.zeros_like(poses),
    )
    for b in range(len(poses)):
        for v in range(len(vertices)):
            for k in range(weights.shape[1]):
                bone, along = bones[v, k], ZERO
                for r in range(3):
                    pull, moved = weights[v, k] * seed[b, v, r], poses[b, bone, r, 3]
                    poses_grad[b, bone, r, 3] += pull
                    for c in range(3):
                        moved += poses[b, bone, r, c] * vertices[v, c]
                        poses_grad[b, bone, r, c] += pull * vertices[v, c]
                        vertices_grad[v, c] += pull * poses[b, bone, r, c]
                    along += seed[b, v, r] * moved
                weights_grad[v, k] += along
    return vertices_grad, weights_grad, poses_grad


def tridiagonal_solve(lower: Array, diagonal: Array, upper: Array, rhs: Array) -> Array:
    B, N = rhs.shape
    x, ratio = np.empty_like(rhs), np.empty(N, np.float32)
    for b in range(B):
        ratio[0], x[b, 0] = upper[b, 0] / diagonal[b, 0], rhs[b, 0] / diagonal[b, 0]
        for i in range(1, N):
            pivot = diagonal[b, i] - lower[b, i] * ratio[i - 1]
            ratio[i], x[b, i] = upper[b, i] / pivot, (rhs[b, i] - lower[b, i] * x[b, i - 1]) / pivot
        for i in range(N - 2, -1, -1):
            x[b, i] -= ratio[i] * x[b, i + 1]
    return x


def tridiagonal_solve_grad(
    lower: Array, diagonal: Array, upper: Array, x: Array, seed: Array
) -> tuple[Array, ...]:
    """Solves the transposed system. It takes the solution in place of the right-hand side."""
    B, N = x.shape
    below, middle, above = np.zeros_like(x), np.empty_like(x), np.zeros_like(x)
    y, ratio = np.empty_like(x), np.empty(N, np.float32)
    for b in range(B):
        pivot = diagonal[b, 0]
        y[b, 0] = seed[b, 0] / pivot
        for i in range(1, N):
            ratio[i - 1] = lower[b, i] / pivot
            pivot = diagonal[b, i] - upper[b, i - 1] * ratio[i - 1]
            y[b, i] = (seed[b, i] - upper[b, i - 1] * y[b, i - 1]) / pivot
        for i in range(N - 2, -1, -1):
            y[b, i] -= ratio[i] * y[b, i + 1]
            below[b, i + 1], above[b, i] = -y[b, i + 1] * x[b, i], -y[b, i] * x[b, i + 1]
        for i in range(N):
            middle[b, i] = -y[b, i] * x[b, i]
    return below, middle, above, y


def bev_pool(features: Array, depths: Array, cells: Array, size: int) -> Array:
    out = np.zeros((size, features.shape[1]), np.float32)
    for p in range(len(features)):
        for d in range(depths.shape[1]):
            if cells[p, d] >= 0:
                row, source, depth = out[cells[p, d]], features[p], depths[p, d]
                for c in range(len(row)):
                    row[c] += depth * source[c]
    return out


def bev_pool_grad(
    features: Array, depths: Array, cells: Array, size: int, seed: Array
) -> tuple[Array, Array]:
    features_grad, depths_grad = np.zeros_like(features), np.zeros_like(depths)
    for p in range(len(features)):
        for d in range(depths.shape[1]):
            if cells[p, d] >= 0:
                row, source, target, depth, along = (
                    seed[cells[p, d]],
                    features[p],
                    features_grad[p],
                    depths[p, d],
                    ZERO,
                )
                for c in range(len(row)):
                    along += row[c] * source[c]
                for c in range(len(row)):
                    target[c] += depth * row[c]
                depths_grad[p, d] = along
    return features_grad, depths_grad


def diffuse(x: Array, edge: float, rate: float) -> Array:
    N, H, W = x.shape
    out, scale, step = np.empty_like(x), np.float32(1 / edge**2), np.float32(rate)
    for n in range(N):
        for i in range(H):
            above, row, below = x[n, max(i - 1, 0)], x[n, i], x[n, min(i + 1, H - 1)]
            for j in range(W):
                flow = ZERO
                for other in (above[j], below[j], row[max(j - 1, 0)], row[min(j + 1, W - 1)]):
                    gap = other - row[j]
                    flow += gap / (ONE + gap * gap * scale)
                out[n, i, j] = row[j] + step * flow
    return out


def black_scholes(spot: Array, strike: Array, years: Array, volatility: Array, rate: float) -> Array:
    price, r = np.empty_like(spot), np.float32(rate)
    for n in range(len(spot)):
        spread = volatility[n] * np.sqrt(years[n])
        d1 = (np.log(spot[n] / strike[n]) + r * years[n]) / spread + HALF * spread
        paid = strike[n] * np.exp(-r * years[n]) * (ONE + math.erf((d1 - spread) * ROOT_HALF))
        price[n] = HALF * (spot[n] * (ONE + math.erf(d1 * ROOT_HALF)) - paid)
    return price


def block_match(frame: Array, previous: Array, block: int, reach: int) -> Array:
    cost = np.empty((frame.shape[0] // block, frame.shape[1] // block, reach, reach), np.int32)
    for i, j, u, v in np.ndindex(cost.shape):
        total = np.int32(0)
        for row in range(i * block, (i + 1) * block):
            here, there = frame[row, j * block :], previous[row + u, j * block + v :]
            for q in range(block):
                total += abs(np.int32(here[q]) - np.int32(there[q]))
        cost[i, j, u, v] = total
    return cost


def sphere_trace(rays: Array, centres: Array, radii: Array, steps: int, near: float, far: float) -> Array:
    depth = np.empty(len(rays), np.float32)
    for r in range(len(rays)):
        t, a, b, c = ZERO, rays[r, 0], rays[r, 1], rays[r, 2]
        for _ in range(steps):
            gap = INFINITY
            for s in range(len(radii)):
                x, y, z = t * a - centres[s, 0], t * b - centres[s, 1], t * c - centres[s, 2]
                gap = min(gap, np.sqrt(x * x + y * y + z * z) - radii[s])
            t += gap
            if gap < near or t > far:
                break
        depth[r] = t
    return depth


def sphere_trace_grad(
    rays: Array, centres: Array, radii: Array, steps: int, near: float, far: float, seed: Array
) -> tuple[Array, Array]:
    """Marches again, noting each step's start and its nearest sphere, and then walks back."""
    centres_grad, radii_grad = np.zeros_like(centres), np.zeros_like(radii)
    starts, nearest = np.empty(steps, np.float32), np.empty(steps, np.int64)
    for r in range(len(rays)):
        t, taken, a, b, c = ZERO, 0, rays[r, 0], rays[r, 1], rays[r, 2]
        while taken < steps:
            gap = INFINITY
            starts[taken] = t
            for s in range(len(radii)):
                x, y, z = t * a - centres[s, 0], t * b - centres[s, 1], t * c - centres[s, 2]
                distance = np.sqrt(x * x + y * y + z * z) - radii[s]
                if distance < gap:
                    gap, nearest[taken] = distance, s
            t += gap
            taken += 1
            if gap < near or t > far:
                break
        pull = seed[r]
        for step in range(taken - 1, -1, -1):
            start, hit = starts[step], nearest[step]
            x, y, z = start * a - centres[hit, 0], start * b - centres[hit, 1], start * c - centres[hit, 2]
            scale = pull / np.sqrt(x * x + y * y + z * z)
            radii_grad[hit] -= pull
            centres_grad[hit, 0] -= scale * x
            centres_grad[hit, 1] -= scale * y
            centres_grad[hit, 2] -= scale * z
            pull += scale * (x * a + y * b + z * c)
    return centres_grad, radii_grad
