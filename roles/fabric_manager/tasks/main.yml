---
- name: Start the NVLink fabric, and wait until every GPU has joined
  gpufleet.cluster._converge:
    role: fabric_manager
  register: _fabric_manager_outcome

- name: Recover from a fabric manager that has stopped
  ansible.builtin.include_tasks: reset.yml
  when: _fabric_manager_outcome.event == 'reset'
