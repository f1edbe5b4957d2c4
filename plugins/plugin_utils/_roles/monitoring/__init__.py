"""DCGM, the exporters and Prometheus' targets."""
