---
- name: Give rpcbind its addresses
  when: _shared_storage_plan.rpcbind.text is truthy
  block:
    - name: Make the folder for rpcbind's addresses
      ansible.builtin.file:
        path: "{{ _shared_storage_plan.rpcbind.path | dirname }}"
        state: directory
        mode: "0755"

    - name: Write rpcbind's addresses
      ansible.builtin.copy:
        dest: "{{ _shared_storage_plan.rpcbind.path }}"
        content: "{{ _shared_storage_plan.rpcbind.text }}"
        mode: "0644"

- name: Run rpcbind only where it is needed, and on those addresses
  ansible.builtin.systemd_service:
    name: "{{ item.name }}"
    state: "{{ item.state or omit }}"
    enabled: "{{ item.enable }}"
    daemon_reload: "{{ item.daemon_reload }}"
  loop: "{{ _shared_storage_plan.rpcbind.units }}"
