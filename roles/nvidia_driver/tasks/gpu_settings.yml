---
- name: Give the GPUs their settings
  gpufleet.cluster._gpu_settings:
    settings: "{{ _nvidia_driver_outcome.settings }}"
  loop: ["{{ _nvidia_driver_outcome.summary }}"] # for the log

- name: Keep them for every boot
  gpufleet.cluster._converge:
    role: nvidia_driver
    done:
      reboot: # Whether or not it took one, it is past that.
      gpu_settings:
        changed: true
        held_mig_back: "{{ _nvidia_driver_outcome.holds_mig_back }}"
  register: _nvidia_driver_outcome

- name: Go on to a reboot, where a GPU could not be reset to change its MIG mode
  ansible.builtin.include_tasks: mig_reboot.yml
  when: _nvidia_driver_outcome.event == 'mig_reboot'
