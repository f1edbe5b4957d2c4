---
- name: Check the inventory
  hosts: localhost
  gather_facts: false
  tags: [always]
  tasks:
    - name: Check that there is a builder
      gpufleet.cluster._check_inventory:
        served: [all]

- name: Bake the GPU stack into an image
  hosts: all
  gather_facts: false
  become: true
  vars:
    # With this set, every plan sees that model's bus in place of the builder's, and starts nothing.
    _image_board:
      model: "{{ image_gpu_model }}"
      with_fabric: "{{ image_fabric | bool if image_fabric is defined else none }}"
  pre_tasks:
    - name: Check what is asked for
      ansible.builtin.assert:
        that: image_gpu_model is defined and ansible_play_hosts_all | length == 1
        fail_msg: An image is baked on one host (use --limit), for one image_gpu_model, such as h100.
        quiet: true
      tags: [always]

    - name: Find the locked versions
      gpufleet.cluster._image:
        step: lock
      register: _image_lock
      tags: [always]

    - name: Give the roles those versions
      ansible.builtin.set_fact:
        fleet_lock: "{{ _image_lock.lock }}"
        fleet_cluster: "{{ _image_lock.cluster }}"
      when: _image_lock.lock is mapping
      tags: [always]

    - name: Prepare the builder
      gpufleet.cluster._prepare:
        may_install: true
      tags: [always]

    - name: Check that this is a builder
      gpufleet.cluster._plan:
        step: image.check
        locked: "{{ fleet_lock | default({}) }}"
      tags: [always]

  roles:
    - gpufleet.cluster.nvidia_driver
    - gpufleet.cluster.cuda
    - gpufleet.cluster.container_toolkit
    - gpufleet.cluster.fabric_manager

  tasks:
    - name: Install Slurm, leave it off, and remove the keys that the packages made
      gpufleet.cluster._converge:
        role: image
