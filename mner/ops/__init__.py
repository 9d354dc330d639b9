"""Differentiable torch ops over the native kernels, each beside its plain-torch reference.

Batches are packed: sequence `s` is rows `offsets[s]:offsets[s + 1]`, and there is no padding.
Index tensors such as `offsets` are int64 and stay on the CPU, wherever the others are.
"""
