---
title: gpufleet state reader
stage: GA
includedPermissions:
  - storage.objects.get
  - storage.objects.list
