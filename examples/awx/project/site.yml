---
- name: Converge the fleet
  ansible.builtin.import_playbook: gpufleet.cluster.site
