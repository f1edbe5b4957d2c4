"""A kubelet and containerd that join a cluster."""
