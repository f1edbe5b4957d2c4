---
- name: Drain nodes
  ansible.builtin.import_playbook: gpufleet.cluster.drain
