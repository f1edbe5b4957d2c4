"""The driver's packages, its kernel module, and the GPUs' power limit and MIG layout."""
