---
- name: Set up the QOS and the accounts
  gpufleet.cluster._slurm_accounts:
    cluster: "{{ _slurm_member.application.cluster }}"
    qos: "{{ _slurm_member.accounting.qos }}"
    accounts: "{{ _slurm_member.accounting.accounts }}"
  when: _slurm_member.accounting is mapping
  notify: slurm changed

- name: Finish restoring the controller, and let jobs start
  gpufleet.cluster._slurm_restore:
    step: finish
  register: _slurm_restored
  when: _slurm_cluster.is_restoring
  notify: slurm changed

- name: Tell the backup controllers so
  gpufleet.cluster._slurm_standby:
    copy: "{{ item }}"
  delegate_to: "{{ _slurm_member.delegates[item.name] | default(item.name) }}"
  loop: "{{ _slurm_restored.copies | default([]) }}"
  loop_control:
    label: "{{ item.name }}"
  ignore_unreachable: true
  when: item.name not in groups.fleet_offline | default([])
