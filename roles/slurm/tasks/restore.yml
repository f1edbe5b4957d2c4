---
- name: Ask the members for what a new controller lacks
  gpufleet.cluster._slurm_member_state:
  register: _slurm_member_state
  no_log: true

- name: Ask some of those that are not in the run
  gpufleet.cluster._slurm_member_state:
  delegate_to: "{{ item }}"
  loop: "{{ _slurm_roll.witnesses | default([]) }}"
  register: _slurm_witnesses
  ignore_unreachable: true
  failed_when: false
  no_log: true

- name: Put their answers together
  gpufleet.cluster._slurm_clusters:
    step: member_states
    peers: "{{ _slurm_peers }}"
  register: _slurm_inherited
  no_log: true
  when: _slurm_member.is_primary

- name: Choose the newest copy
  gpufleet.cluster._slurm_restore:
    step: choose
    application: "{{ _slurm_member.application }}"
    roll: "{{ _slurm_inherited.roll }}"
    copies: "{{ _slurm_inherited.copies }}"
    force: "{{ slurm_restore_force | bool }}"
  register: _slurm_choice
  when: _slurm_member.is_primary and _slurm_inherited.is_replacement

- name: Restore the controller
  when: _slurm_chosen.source is defined
  vars:
    _slurm_chosen: "{{ hostvars[_slurm_member.primary]._slurm_choice }}"
  block:
    - name: List the jobs that run, or have started since the copy
      gpufleet.cluster._slurm_activity:
        since: "{{ _slurm_chosen.since }}"
      register: _slurm_activity
      when: _slurm_member.computes

    - name: Let the controller read the copy
      gpufleet.cluster._slurm_keeper:
        public_key: "{{ _slurm_chosen.public_key }}"
        lends: true
      delegate_to: "{{ _slurm_chosen.source | default(inventory_hostname, true) }}"
      when: _slurm_member.is_primary and _slurm_chosen.source | length > 0

    - name: Put the nodes' jobs together
      gpufleet.cluster._slurm_clusters:
        step: activity
        peers: "{{ _slurm_peers }}"
      register: _slurm_jobs
      when: _slurm_member.is_primary

    - name: Restore the state, the records and the accounting, unless a job would die
      gpufleet.cluster._slurm_restore:
        step: restore
        application: "{{ _slurm_member.application }}"
        roll: "{{ _slurm_jobs.roll }}"
        copies: "{{ _slurm_inherited.copies }}"
        activity: "{{ _slurm_jobs.activity }}"
        force: "{{ slurm_restore_force | bool }}"
      when: _slurm_member.is_primary
  always:
    - name: Take back the right to read
      gpufleet.cluster._slurm_keeper:
        public_key: "{{ _slurm_chosen.public_key }}"
      delegate_to: "{{ _slurm_chosen.source | default(inventory_hostname, true) }}"
      when: _slurm_member.is_primary and _slurm_chosen.source | length > 0
