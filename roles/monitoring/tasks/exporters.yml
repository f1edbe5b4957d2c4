---
- name: Install DCGM and the exporters, and wait until they listen
  gpufleet.cluster._converge:
    role: monitoring
