---
- name: Prepare Kubernetes
  ansible.builtin.import_playbook: ../kubernetes_agent/prepare.yml
  vars:
    lab_hosts: control:kubernetes_node

- name: Prepare Prometheus
  ansible.builtin.import_playbook: ../monitoring/prometheus.yml

- name: Stand in for the file server and the registry
  hosts: gpu
  gather_facts: false
  become: true
  tasks:
    - name: Run the nodes' script
      ansible.builtin.script: without_nfs.sh
      changed_when: true

    - name: Copy what the scenario model_server gives its nodes
      ansible.builtin.copy:
        src: ../model_server/{{ item.src }}
        dest: "{{ item.dest }}"
        mode: "{{ item.mode }}"
      loop:
        - {src: files/etc, dest: /, mode: "0644"}
        - {src: stand_ins, dest: /opt/, mode: "0755"}
      when: "'model_server' in group_names"

    - name: Start the registry
      ansible.builtin.systemd_service:
        name: lab-registry
        state: started
        daemon_reload: true
      when: "'model_server' in group_names"
