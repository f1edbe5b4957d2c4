---
- name: Ask the controllers
  ansible.builtin.import_tasks: ask_controllers.yml

- name: Stop where another run is under way, or a machine is not what Slurm takes it for
  ansible.builtin.fail:
    msg: "{{ _preflight.refused[inventory_hostname] }}"
  when: inventory_hostname in _preflight.refused
