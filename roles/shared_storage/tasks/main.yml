---
- name: Install the storage's clients, and set up local scratch space
  gpufleet.cluster._converge:
    role: shared_storage
  register: _shared_storage_outcome

- name: Mount from the servers
  ansible.builtin.include_tasks: mount.yml
  when: _shared_storage_outcome.event == 'unmount'
