---
- name: Check that the servers answer, before any mount changes
  gpufleet.cluster._storage_servers:
    mounted: "{{ _shared_storage_outcome.mounted }}"
    new: "{{ _shared_storage_outcome.new }}"

# Two tasks, since a loop goes on after a failure, and stopping an automount detaches even a busy mount.
- name: Unmount what changes or goes
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    state: stopped
  loop: "{{ _shared_storage_outcome.unmount }}"
  # A health check that waits for a dead server keeps the mount busy for 20 seconds.
  register: _shared_storage_unmount
  until: _shared_storage_unmount is succeeded
  retries: 5

- name: Stop and disable its units
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    state: stopped
    enabled: false
  loop: "{{ _shared_storage_outcome.stop }}"

- name: Mount
  gpufleet.cluster._converge:
    role: shared_storage
    done:
      unmount: "{{ _shared_storage_unmount }}"
