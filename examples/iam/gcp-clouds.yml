---
title: gpufleet machine reader
stage: GA
includedPermissions:
  - compute.instances.list
  - compute.instanceGroupManagers.get
