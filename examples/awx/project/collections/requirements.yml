---
collections:
  # Your copy of gpufleet.cluster. Name a tag or a commit, so that a push changes no job.
  - name: https://git.example.com/platform/gpufleet.git
    type: git
    version: main
