---
# Takes `_preflight_for`: the playbook's name as `locks_for`, if it changes the cluster, and `follows_renames`.
- name: Find the clusters' controllers
  gpufleet.cluster._preflight:
    step: clusters
  register: _preflight_clusters
  run_once: true

- name: Ask them for the machines that they know, and for other runs
  gpufleet.cluster._preflight:
    step: ask
    controller: "{{ item.controller }}"
    ids: "{{ item.ids }}"
    locks_for: "{{ _preflight_for.locks_for | default('') }}"
    follows_renames: "{{ _preflight_for.follows_renames }}"
  delegate_to: "{{ item.controller }}"
  loop: "{{ _preflight_clusters.clusters }}"
  loop_control:
    label: "{{ item.controller }}"
  register: _preflight_answers
  run_once: true

- name: Put their answers together
  gpufleet.cluster._preflight:
    step: conclude
    answers: "{{ _preflight_answers.results | default([]) }}"
  register: _preflight
  run_once: true
