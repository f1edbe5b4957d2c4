---
# Not run_once: that would tie several clusters, and all their hosts, to the fate of the play's first host.
- name: Group the members by controller
  ansible.builtin.group_by:
    key: "{{ _slurm_member.peer_group }}"
  changed_when: false

- name: List the members that the inventory declares
  gpufleet.cluster._slurm_clusters:
    step: roll
    cluster: "{{ slurm_cluster_name }}"
    controllers: "{{ _slurm_member.delegates | list }}"
    peers: "{{ _slurm_peers }}"
    is_set_up: "{{ _slurm_member.is_set_up }}"
  register: _slurm_roll
  when: _slurm_member.is_primary

- name: Give a new controller what the last one held, before a daemon starts there
  ansible.builtin.include_tasks: restore.yml
  when:
    - hostvars[_slurm_member.primary]._slurm_roll.may_be_replacement | default(false)
    - _slurm_has_primary | bool # last, since it goes through every host

- name: Run slurmdbd
  gpufleet.cluster._slurm_database:
    database: "{{ _slurm_member.accounting.database }}"
    password: "{{ slurm_database_password | string }}"
    serves_ipv6: "{{ ':' in _slurm_member.application.controller.address }}"
  when: _slurm_member.accounting is mapping
  notify: slurm changed

- name: Choose who speaks to the controller
  ansible.builtin.set_fact:
    _slurm_speaker: "{{ _slurm_member.primary if _slurm_has_primary | bool else _slurm_peers | min }}"

- name: Record the nodes on their controller
  ansible.builtin.include_tasks: controller.yml
  when: inventory_hostname == _slurm_speaker

- name: Follow the controller's answer
  gpufleet.cluster._converge:
    role: slurm
    done:
      controller: "{{ _slurm_cluster | combine({'speaker': _slurm_speaker}) }}"
  register: _slurm_joined

- name: Take what the controller shares
  ansible.builtin.include_tasks: share.yml
  when: _slurm_joined.event == 'share'

- name: Finish the controller
  ansible.builtin.include_tasks: primary.yml
  when: _slurm_member.is_primary and (_slurm_member.accounting is mapping or _slurm_cluster.is_restoring)

- name: Back the controller up
  ansible.builtin.include_tasks: backup.yml
  when: _slurm_joined.is_backup_due
