"""Opwright against torch, Paddle, ONNX Runtime, Numba and NumPy. Run it with `make bench`."""
