---
- name: Install the driver, and build its kernel module
  gpufleet.cluster._converge:
    role: nvidia_driver
  register: _nvidia_driver_outcome

- name: Finish with a reboot or with the GPUs' settings
  ansible.builtin.include_tasks: "{{ _nvidia_driver_outcome.event }}.yml"
  when: _nvidia_driver_outcome.event | length > 0
