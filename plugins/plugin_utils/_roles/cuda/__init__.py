"""The CUDA toolkit, NCCL and cuDNN."""
