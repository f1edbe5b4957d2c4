---
- name: Reset the GPUs and switches that a stopped fabric manager has left
  gpufleet.cluster._repair:
    remediation: reset
  register: _fabric_manager_reset

- name: Start fabric manager, and wait until every GPU has joined
  gpufleet.cluster._converge:
    role: fabric_manager
    done:
      reset: "{{ _fabric_manager_reset }}"
