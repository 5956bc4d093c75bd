"""The user packs' bodies as loops for Numba, with their gradients worked out on paper.

Constants are float32, because Numba would otherwise compute in float64.
"""

from __future__ import annotations

import numpy as np

from .workloads import Array

ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
EPSILON, INFINITY = np.float32(1e-6), np.float32(np.inf)
GELU_SCALE, GELU_CUBIC, GELU_SLOPE = np.float32(0.7978845608), np.float32(0.044715), np.float32(0.134145)


def box_max(x: Array, size: int, stride: int, pad: int) -> Array:
    N, C, H, W = x.shape
    out = np.empty((N, C, (H + 2 * pad - size) // stride + 1, (W + 2 * pad - size) // stride + 1), x.dtype)
    for n, c, i, j in np.ndindex(out.shape):
        best = -INFINITY
        for h in range(max(i * stride - pad, 0), min(i * stride - pad + size, H)):
            for w in range(max(j * stride - pad, 0), min(j * stride - pad + size, W)):
                best = max(best, x[n, c, h, w])
        out[n, c, i, j] = best
    return out


def box_max_grad(out_grad: Array, x: Array, size: int, stride: int, pad: int) -> Array:
    x_grad = np.zeros_like(x)
    for n, c, i, j in np.ndindex(out_grad.shape):
        top, left = i * stride - pad, j * stride - pad
        best, row, column = -INFINITY, max(top, 0), max(left, 0)
        for h in range(max(top, 0), min(top + size, x.shape[2])):
            for w in range(max(left, 0), min(left + size, x.shape[3])):
                if x[n, c, h, w] > best:
                    best, row, column = x[n, c, h, w], h, w
        x_grad[n, c, row, column] += out_grad[n, c, i, j]
    return x_grad


def rms_norm(x: Array, weight: Array) -> Array:
    N, D = x.shape
    out = np.empty_like(x)
    for n in range(N):
        squares = ZERO
        for d in range(D):
            squares += x[n, d] * x[n, d]
        scale = ONE / np.sqrt(squares / np.float32(D) + EPSILON)
        for d in range(D):
            out[n, d] = x[n, d] * scale * weight[d]
    return out


def rms_norm_grad(out_grad: Array, x: Array, weight: Array) -> tuple[Array, Array]:
    N, D = x.shape
    x_grad, weight_grad = np.empty_like(x), np.zeros_like(weight)
    for n in range(N):
        squares, along = ZERO, ZERO
        for d in range(D):
            squares += x[n, d] * x[n, d]
            along += out_grad[n, d] * weight[d] * x[n, d]
        scale = ONE / np.sqrt(squares / np.float32(D) + EPSILON)
        pull = along * scale * scale * scale / np.float32(D)
        for d in range(D):
            x_grad[n, d] = out_grad[n, d] * weight[d] * scale - x[n, d] * pull
            weight_grad[d] += out_grad[n, d] * x[n, d] * scale
    return x_grad, weight_grad


def segment_sum(x: Array, ids: Array, segments: int) -> Array:
    out = np.zeros((segments, x.shape[1]), x.dtype)
    for n in range(x.shape[0]):
        row = ids[n]
        for d in range(x.shape[1]):
            out[row, d] += x[n, d]
    return out


def segment_sum_grad(out_grad: Array, x: Array, ids: Array, segments: int) -> Array:
    x_grad = np.empty_like(x)
    for n in range(x.shape[0]):
        row = ids[n]
        for d in range(x.shape[1]):
            x_grad[n, d] = out_grad[row, d]
    return x_grad


def softmax(x: Array) -> Array:
    N, D = x.shape
    out = np.empty_like(x)
    for n in range(N):
        top, total = -INFINITY, ZERO
        for d in range(D):
            top = max(top, x[n, d])
        for d in range(D):
            total += np.exp(x[n, d] - top)
        for d in range(D):
            out[n, d] = np.exp(x[n, d] - top) / total
    return out


def softmax_grad(out_grad: Array, x: Array) -> Array:
    N, D = x.shape
    x_grad = np.empty_like(x)
    for n in range(N):
        top, total, along = x[n].max(), ZERO, ZERO
        for d in range(D):
            x_grad[n, d] = np.exp(x[n, d] - top)
            total += x_grad[n, d]
            along += x_grad[n, d] * out_grad[n, d]
        for d in range(D):
            x_grad[n, d] *= (out_grad[n, d] - along / total) / total
    return x_grad


def gelu(x: Array) -> Array:
    out = np.empty_like(x)
    for n, d in np.ndindex(x.shape):
        v = x[n, d]
        out[n, d] = HALF * v * (ONE + np.tanh(GELU_SCALE * (v + GELU_CUBIC * v * v * v)))
    return out


def gelu_grad(out_grad: Array, x: Array) -> Array:
    x_grad = np.empty_like(x)
    for n, d in np.ndindex(x.shape):
        v = x[n, d]
        t = np.tanh(GELU_SCALE * (v + GELU_CUBIC * v * v * v))
        slope = (ONE - t * t) * GELU_SCALE * (ONE + GELU_SLOPE * v * v)
        x_grad[n, d] = out_grad[n, d] * HALF * (ONE + t + v * slope)
    return x_grad
