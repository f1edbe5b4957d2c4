---
kubernetes_agent_enabled: true
kubernetes_agent_server: null
kubernetes_agent_token: null
kubernetes_agent_ca_certificate: null
kubernetes_agent_ca_hash: null
kubernetes_agent_version: null
kubernetes_agent_node_name: null
kubernetes_agent_labels: {}
kubernetes_agent_taints: null
kubernetes_agent_config: {}
kubernetes_agent_arguments: []
kubernetes_agent_repository: {}
kubernetes_agent_timeout: 300
kubernetes_agent_kubeconfig: null
kubernetes_agent_context: null
