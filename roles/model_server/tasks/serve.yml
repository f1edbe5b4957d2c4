---
# That role chooses the specification's version by the runtimes that it finds.
- name: Have a CDI specification written that this Podman can read
  ansible.builtin.include_role:
    name: gpufleet.cluster.container_toolkit
  when: _model_server_outcome.needs_toolkit

- name: Pull the image, and start the servers that are not serving
  gpufleet.cluster._model_server:
    state: started
    image: "{{ _model_server_outcome.image }}"
    unit: "{{ _model_server_outcome.unit }}"
  register: _model_server_start

- name: Restart the servers that have other settings, one at a time
  gpufleet.cluster._model_server:
    state: restarted
    image: "{{ _model_server_outcome.image }}"
    unit: "{{ _model_server_outcome.unit }}"
  register: _model_server_restart
  when: _model_server_start.needs_restart

- name: Record the server for audit and heal
  gpufleet.cluster._converge:
    role: model_server
    done:
      serve:
        changed: "{{ _model_server_start is changed or _model_server_restart is changed }}"
