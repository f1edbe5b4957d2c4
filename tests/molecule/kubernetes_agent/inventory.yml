---
all:
  vars:
    cuda_enabled: false
    node_health_enabled: false
    nvidia_driver_reboot: true
    container_toolkit_runtimes: [containerd]
  hosts:
    control: {ansible_host: 192.0.2.70, lab_image: debian12}
    # The tests make it join. Its containerd is there beforehand, as EL has none.
    cpu-0: {ansible_host: 192.0.2.73, lab_image: rocky9}
  children:
    gpu:
      children:
        kubernetes_node:
    kubernetes_node:
      hosts:
        # containerd 1.6 with the user's own settings, under which pods run in the lab.
        gpu-0:
          ansible_host: 192.0.2.71
          lab_hardware: l4
          lab_image: debian12
          nvidia_driver_version: 580.95.05
          kubernetes_agent_version: 1.34.2
          kubernetes_agent_ca_hash: "{{ lookup('ansible.builtin.file', lab_kubernetes ~ '/ca.hash') }}"
        # containerd 1.7 with the role's settings.
        gpu-1:
          ansible_host: 192.0.2.72
          lab_hardware: l4
          lab_image: debian13
          fleet_cluster: newer
          kubernetes_agent_ca_certificate: "{{ lookup('ansible.builtin.file', lab_kubernetes ~ '/ca.pem') }}"
