---
# Takes `_upgrade_patching`.
- name: Patch the node
  gpufleet.cluster._packages:
    prerequisites: "{{ _upgrade_patching.packages }}"
  when: _upgrade_patching.packages | default([]) | length > 0

- name: Resolve Lustre's client for the next kernel
  gpufleet.cluster._plan:
    step: upgrade.lustre_client
    packages: "{{ shared_storage_lustre_packages }}"
  register: _upgrade_lustre
  when: _upgrade_turn.reboots and shared_storage_lustre_packages is defined

- name: Install Lustre's client
  gpufleet.cluster._packages:
    prerequisites: "{{ _upgrade_lustre.packages }}"
  when: _upgrade_lustre.packages | default([]) | length > 0

- name: Check that a reboot keeps Lustre's client
  gpufleet.cluster._plan:
    step: upgrade.check_lustre
  when: _upgrade_turn.reboots
