---
- name: Converge a node that has containers
  hosts: docker
  gather_facts: false
  become: true
  roles: [gpufleet.cluster.nvidia_driver, gpufleet.cluster.container_toolkit]
