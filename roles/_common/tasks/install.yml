---
# Applies an `Installation`, given as `_common_plan`. `_common_subject` says what it is for.
- name: Write the settings that go before {{ _common_subject }}
  ansible.builtin.copy:
    dest: "{{ item.key }}"
    content: "{{ item.value }}"
    mode: "{{ '0755' if item.value is match('#!') else '0644' }}"
    follow: true
  loop: "{{ _common_plan.files | dict2items }}"
  loop_control:
    label: "{{ item.key }}"

- name: Install {{ _common_subject }}
  gpufleet.cluster._packages:
    prerequisites: "{{ _common_plan.prerequisites }}"
    packages: "{{ _common_plan.packages }}"
    replaced: "{{ _common_plan.replaced }}"
    uninstall_runfile: "{{ _common_plan.uninstall_runfile | default(false) }}"
    hold: "{{ _common_plan.hold or omit }}"
  when: _common_plan.has_work
