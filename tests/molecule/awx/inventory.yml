---
plugin: gpufleet.cluster.terraform_state
sources:
  - ../../fixtures/example/terraform.tfstate
