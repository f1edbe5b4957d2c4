"""Shared mounts and local scratch space."""
