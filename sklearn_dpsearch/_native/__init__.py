"""Threads, and the primitives that the kernels are written in."""
