---
- name: Converge the machines of the Terraform stack
  ansible.builtin.import_playbook: gpufleet.cluster.site
