---
- name: Install Slurm
  gpufleet.cluster._converge:
    role: slurm
  register: _slurm

- name: Join the cluster
  ansible.builtin.include_tasks: cluster.yml
  when: _slurm.event == 'controller'
