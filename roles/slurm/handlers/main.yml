---
# For the tasks that change something outside the role's states.
- name: Note the change of Slurm for the summary
  gpufleet.cluster._summary:
    step: note
    role: slurm
  listen: slurm changed
