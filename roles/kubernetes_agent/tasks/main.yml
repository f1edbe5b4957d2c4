---
- name: Check the settings for Kubernetes
  gpufleet.cluster._converge:
    role: kubernetes_agent
  register: _kubernetes_agent_outcome

- name: Join the cluster, unless the kubelet is somebody else's
  ansible.builtin.include_tasks: join.yml
  when: _kubernetes_agent_outcome.event == 'probe'
