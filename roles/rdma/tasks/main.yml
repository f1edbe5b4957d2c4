---
- name: Set up RDMA and GPUDirect
  gpufleet.cluster._converge:
    role: rdma
