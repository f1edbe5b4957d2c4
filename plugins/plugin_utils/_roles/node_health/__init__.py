"""The health check that a node runs by itself."""
