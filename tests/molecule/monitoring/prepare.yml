---
- name: Prepare nodes that have a driver and check their health
  hosts: gpu
  gather_facts: false
  become: true
  roles: [gpufleet.cluster.nvidia_driver, gpufleet.cluster.node_health]

- name: Prepare Prometheus
  ansible.builtin.import_playbook: prometheus.yml
