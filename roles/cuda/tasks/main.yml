---
- name: Install the CUDA toolkit
  gpufleet.cluster._converge:
    role: cuda
