---
- name: Stage Kubernetes' programs, packages and certificates
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Stage them
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.molecule.kubernetes_agent.cluster]
        chdir: "{{ playbook_dir }}/../../.."
      changed_when: true

- name: Start the control plane, and fit the other nodes for a kubelet
  hosts: "{{ lab_hosts | default('all') }}"
  gather_facts: false
  become: true
  tasks:
    - name: Run the node's script
      ansible.builtin.script: stage.sh {{ inventory_hostname }}
      changed_when: true

- name: Let nodes join
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Create what kubeadm init would
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", -m, tests.molecule.kubernetes_agent.cluster, open]
        chdir: "{{ playbook_dir }}/../../.."
      changed_when: true
