---
- name: Try the API server, its CA and the token
  gpufleet.cluster._kubelet:
    step: probe
    given: "{{ _kubernetes_agent_outcome.cluster }}"
    token: "{{ kubernetes_agent_token }}"
  register: _kubernetes_agent_probe

- name: Install containerd and the kubelet
  gpufleet.cluster._converge:
    role: kubernetes_agent
    done:
      probe: "{{ _kubernetes_agent_probe }}"
  register: _kubernetes_agent_outcome

- name: Give containerd the GPUs
  ansible.builtin.include_role:
    name: gpufleet.cluster.container_toolkit
  when: _kubernetes_agent_outcome.needs_toolkit

- name: Give the kubelet the CA and, until it has joined, the token
  gpufleet.cluster._kubelet:
    step: admit
    given: "{{ _kubernetes_agent_outcome.cluster }}"
    token: "{{ kubernetes_agent_token }}"
  register: _kubernetes_agent_admission

- name: Run the kubelet with its settings, or else with those that it had
  block:
    - name: Start containerd and the kubelet
      gpufleet.cluster._converge:
        role: kubernetes_agent
        done: &admitted
          probe:
          admit: "{{ _kubernetes_agent_admission }}"
      register: _kubernetes_agent_outcome

    - name: Wait until the node is Ready, remove the token, and set the labels
      gpufleet.cluster._kubelet:
        step: await
        given: "{{ _kubernetes_agent_outcome.awaited }}"
      register: _kubernetes_agent_ready
      when: _kubernetes_agent_outcome.awaited is defined
  rescue:
    - name: Put the kubelet's settings back
      ansible.builtin.copy:
        dest: "{{ item.key }}"
        content: "{{ item.value }}"
        mode: "0644"
      loop: "{{ _kubernetes_agent_outcome.previous | default({}) | dict2items }}"
      loop_control:
        label: "{{ item.key }}"
      register: _kubernetes_agent_undone

    - name: Restart the kubelet with them # noqa: no-handler
      ansible.builtin.systemd_service:
        name: kubelet
        state: restarted
        daemon_reload: true
      when: _kubernetes_agent_undone is changed

    - name: Fail with the cause
      ansible.builtin.fail:
        msg: >-
          {{ ansible_failed_result.msg }}
          {{ 'The kubelet has its earlier settings again.' if _kubernetes_agent_undone is changed else '' }}

- name: Record the kubelet for audit and heal
  gpufleet.cluster._converge:
    role: kubernetes_agent
    done:
      <<: *admitted
      await: "{{ _kubernetes_agent_ready }}"
