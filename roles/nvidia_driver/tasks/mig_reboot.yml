---
- name: Reboot into the MIG mode
  ansible.builtin.reboot:
    reboot_timeout: 1800
  register: _nvidia_driver_reboot

# The module would not wait for a unit that is already starting. The next task reports a failure.
- name: Wait for the boot unit # noqa: command-instead-of-module
  ansible.builtin.command: systemctl start gpufleet-gpu-settings
  changed_when: false
  failed_when: false

- name: Check the GPUs' settings
  gpufleet.cluster._converge:
    role: nvidia_driver
    done:
      reboot:
      gpu_settings:
      mig_reboot: "{{ _nvidia_driver_reboot }}"
