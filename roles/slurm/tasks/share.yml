---
- name: Share the controller's munge key
  ansible.builtin.copy:
    content: "{{ hostvars[_slurm_speaker]._slurm_munge_key.content | b64decode }}"
    dest: /etc/munge/munge.key
    owner: munge
    group: munge
    mode: "0400"
  no_log: true
  diff: false
  register: _slurm_key
  when: not _slurm_member.is_primary and _slurm_cluster.has_munge_key

- name: Stand by for the primary controller
  gpufleet.cluster._slurm_standby:
    copy: "{{ item }}"
  loop: "{{ _slurm_cluster.copies | selectattr('name', 'equalto', inventory_hostname) | list }}"
  loop_control:
    label: "{{ item.name }}"
  register: _slurm_copy

- name: Start the daemons, and wait until the controller has accepted the node
  gpufleet.cluster._converge:
    role: slurm
    done:
      controller: "{{ _slurm_cluster }}"
      share:
        changed: "{{ _slurm_key is changed or _slurm_copy is changed }}"
