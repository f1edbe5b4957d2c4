---
- name: Find this node's part in Slurm
  gpufleet.cluster._plan:
    step: settled_slurm.arrive
    wishes: "{{ _slurm_wishes }}"
    host: "{{ _slurm_host_wishes }}"
    member: "{{ _slurm_member_wishes }}"
  register: _slurm_plan
  when: slurm_enabled | bool

- name: Converge Slurm
  ansible.builtin.include_tasks: converge.yml
  when: _slurm_plan is not skipped
