---
# What a plan observes to get a node's health.
_health_to_observe:
  expected_gpus: >-
    {{ node_health_expected_gpus if node_health_expected_gpus | default(none) not in [none, '']
       else fleet_gpu_count | default(none, true) }}
  ignore: "{{ node_health_ignore | default([]) }}"
