---
- name: Install the container toolkit, and add it to the runtimes
  gpufleet.cluster._converge:
    role: container_toolkit
