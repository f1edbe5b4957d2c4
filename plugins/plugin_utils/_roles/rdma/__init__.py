"""RDMA adapters, GPUDirect and NCCL's settings."""
