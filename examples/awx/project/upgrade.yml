---
- name: Upgrade the fleet
  ansible.builtin.import_playbook: gpufleet.cluster.upgrade
