---
- name: Install and start the health check
  gpufleet.cluster._converge:
    role: node_health
