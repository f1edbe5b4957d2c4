---
# Takes `_hold`: its `owner`, `reason` and `timeout`, and the node's `controller`, if it has one.
# It fails unless the node is empty in the end, and no scheduler can give it work.
- name: Drain the node, and wait for its jobs
  gpufleet.cluster.slurm_node:
    name: "{{ inventory_hostname }}"
    state: drained
    owner: "{{ _hold.owner }}"
    reason: "{{ _hold.reason }}"
    wait: true
    timeout: "{{ _hold.timeout }}"
    ignore_missing: true
  delegate_to: "{{ _hold.controller or inventory_hostname }}" # An empty one fails even a task that is skipped.
  when: _hold.controller | length > 0

- name: Cordon the node, evict its pods, and wait for its jobs
  gpufleet.cluster._kubernetes_node:
    step: drain
    owner: "{{ _hold.owner }}"
    reason: "{{ _hold.reason }}"
    timeout: "{{ _hold.timeout }}"
    ignore_missing: true # The next task asks the node's own cluster.
  when: "'kubernetes_node' in group_names"

- name: Stop its model server
  ansible.builtin.include_role:
    name: gpufleet.cluster.model_server
    tasks_from: pause
  vars:
    model_server_pause_owner: "{{ _hold.owner }}"
  when: "'model_server' in group_names"

- name: Wait until nothing uses the node
  gpufleet.cluster._plan:
    step: upgrade.check_free
  register: _hold_check
  until: _hold_check is succeeded
  # Without a scheduler, this is the only wait.
  retries: "{{ 3 if _hold.controller | length > 0 or 'kubernetes_node' in group_names else [_hold.timeout | int // 10, 1] | max }}"
  delay: 10
