---
- name: Examine each node, and ask those outside the run
  # A node that fails or hangs is a finding, and must not cost the report.
  ignore_unreachable: true
  ignore_errors: true # noqa: ignore-errors
  timeout: 300
  block:
    - name: Reach the node
      gpufleet.cluster._prepare:
      register: _audit_reach
      when:
        - group_names | intersect(['gpu', 'slurm_controller', 'slurm_compute', 'slurm_login', 'kubernetes_node']) | length > 0
        - "'fleet_offline' not in group_names"

    - name: Examine the node
      gpufleet.cluster._plan:
        step: audit.examine
        observe:
          health: "{{ _health_to_observe }}"
          slurm_cluster: "{{ 'slurm_controller' in group_names }}"
      register: _audit_visit
      when: _audit_reach.ansible_facts is defined

    # Apart, since it asks much more of a node, and a sick one may not answer.
    - name: Compare the node with its variables
      gpufleet.cluster._plan:
        step: audit.compare
      register: _audit_variables
      when: _audit_visit.is_comparable | default(false)

    - name: Ask the controllers that are not in the run
      gpufleet.cluster._plan:
        step: audit.ask
        observe:
          slurm_cluster: "{{ item.controls }}"
      delegate_to: "{{ item.host }}"
      loop: "{{ _audit_settings.outsiders }}"
      register: _audit_asked
      run_once: true
