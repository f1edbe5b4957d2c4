---
# A controller or a login node that runs no job. Its patches need no drain; only their reboot has to wait.
- name: Count the head node as started
  ansible.builtin.group_by:
    key: _upgrade_started
  changed_when: false

- name: Patch the head node, and reboot it
  block:
    - name: Record the head node's faults
      gpufleet.cluster._plan:
        step: upgrade.verify_head
        observe: &health
          health: "{{ _health_to_observe }}"
          slurm_cluster: "{{ 'slurm_controller' in group_names }}"
      register: _upgrade_head_before

    - name: Find its patches
      gpufleet.cluster._plan:
        step: upgrade.patch
      register: _upgrade_patching

    # First, so that a run that is killed or put off leaves the reboot to the next, and `audit` shows it.
    - name: Note that it needs a reboot
      ansible.builtin.copy:
        dest: /run/reboot-required
        content: "*** System restart required ***\n"
        force: false
        mode: "0644"
      when: _upgrade_patching.packages | length > 0

    - name: Patch it
      ansible.builtin.import_tasks: patch.yml

    - name: Wait for its reboot, or put that off
      when: _upgrade_turn.reboots
      block:
        - name: Check that it may be rebooted
          gpufleet.cluster._plan:
            step: upgrade.check_permission
            may_reboot: "{{ nvidia_driver_reboot | default(true) | bool }}"
            own_boot: "{{ _upgrade_settings.own_boot }}"

        - name: Wait for the jobs that need it
          ansible.builtin.import_tasks: clients.yml
      rescue:
        - name: Find why its reboot is put off
          gpufleet.cluster._rollout:
            step: cause
          register: _upgrade_hindrance

    - name: Reboot the head node
      ansible.builtin.reboot:
        reboot_timeout: 1800
      when: _upgrade_turn.reboots and _upgrade_hindrance is undefined

    - name: Check that it serves as before
      gpufleet.cluster._plan:
        step: upgrade.verify_head
        before: "{{ _upgrade_head_before.troubles }}"
        observe: *health
      register: _upgrade_check
      until: _upgrade_check is succeeded
      retries: 12
      delay: 10

    - name: Count the head node
      ansible.builtin.group_by:
        key: "{{ '_upgrade_put_off' if _upgrade_hindrance is defined else '_upgrade_done' }}"
      changed_when: false
  rescue:
    - name: Find why the head node failed
      gpufleet.cluster._rollout:
        step: cause
      register: _upgrade_head_failure

    - name: Count it as failed
      ansible.builtin.group_by:
        key: _upgrade_failed
      changed_when: false

- name: Show the progress
  gpufleet.cluster._rollout:
    step: progress
