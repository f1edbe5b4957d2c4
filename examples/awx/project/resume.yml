---
- name: Resume nodes
  ansible.builtin.import_playbook: gpufleet.cluster.resume
