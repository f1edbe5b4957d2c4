---
# For the tasks that change something outside the role's states.
- name: Note the change of monitoring for the summary
  gpufleet.cluster._summary:
    step: note
    role: monitoring
  listen: monitoring changed
