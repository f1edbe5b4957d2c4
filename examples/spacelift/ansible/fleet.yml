---
plugin: gpufleet.cluster.terraform_state
sources:
  - nodes.json # the stack's hook writes it
outputs:
  hosts: "@"
