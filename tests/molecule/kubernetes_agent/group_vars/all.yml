---
# How a lab node joins the control plane of stage.sh. The scenario optional_roles links to this.
lab_kubernetes: /var/lib/gpufleet-lab/running/shared/kubernetes
kubernetes_agent_server: 192.0.2.70:6443
kubernetes_agent_token: abcdef.secret0123456789
kubernetes_agent_timeout: 90
kubernetes_agent_repository:
  url: http://192.0.2.1:8080/kubernetes
  key_fingerprint: "{{ lookup('ansible.builtin.file', '/var/lib/gpufleet-lab/fingerprint') }}"
# A lab node has no cgroup controllers, and the host's swap and disk.
lab_kubelet:
  cgroupsPerQOS: false
  enforceNodeAllocatable: []
  failSwapOn: false
  localStorageCapacityIsolation: false
  evictionHard: {memory.available: 1Mi}
  featureGates: {KubeletInUserNamespace: true}
  clusterDNS: [198.51.100.10]
kubernetes_agent_config: "{{ lab_kubelet }}"
