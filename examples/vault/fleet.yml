---
plugin: gpufleet.cluster.terraform_state
sources:
  - path: ../infra
    # Any value under `backend_config` can come from a lookup too.
    passphrase: "{{ lookup('community.hashi_vault.vault_kv2_get', 'gpufleet/state').secret.passphrase }}"
