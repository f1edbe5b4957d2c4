---
- name: Reboot into the driver
  ansible.builtin.reboot:
    reboot_timeout: 1800 # a bare-metal GPU machine can take a quarter of an hour
  register: _nvidia_driver_reboot

- name: Start the driver, and check that it has every GPU
  gpufleet.cluster._converge:
    role: nvidia_driver
    done:
      reboot: "{{ _nvidia_driver_reboot }}"
  register: _nvidia_driver_outcome

- name: Go on to the GPUs' settings
  ansible.builtin.include_tasks: "{{ _nvidia_driver_outcome.event }}.yml"
  when: _nvidia_driver_outcome.event | length > 0
