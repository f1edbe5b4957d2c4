"""NVIDIA's container toolkit, its CDI specification, and the runtimes that use it."""
