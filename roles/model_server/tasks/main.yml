---
- name: Install Podman and the server's probe
  gpufleet.cluster._converge:
    role: model_server
  register: _model_server_outcome

- name: Serve the model
  ansible.builtin.include_tasks: serve.yml
  when: _model_server_outcome.event == 'serve'
