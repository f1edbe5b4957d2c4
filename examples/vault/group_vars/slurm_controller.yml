---
# Not in all.yml: Ansible runs a lookup at each use on each host, and only controllers need these.
slurm_munge_key: "{{ lookup('community.hashi_vault.vault_kv2_get', 'gpufleet/slurm').secret.munge_key }}"
slurm_database_password: "{{ lookup('community.hashi_vault.vault_kv2_get', 'gpufleet/slurm').secret.database_password }}"
