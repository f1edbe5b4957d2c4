---
- name: Install Slurm
  gpufleet.cluster._converge:
    role: slurm
  register: _slurm_member

- name: Join the cluster
  ansible.builtin.include_tasks: cluster.yml
  when: _slurm_member.event == 'controller'
