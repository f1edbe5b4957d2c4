---
# One member speaks to the controller for all of its cluster in this play: the controller, if it is among them.
_slurm_peers: "{{ groups[_slurm_member.peer_group] | intersect(ansible_play_batch) }}"
_slurm_has_primary: "{{ hostvars[_slurm_member.primary]._slurm_roll is defined and _slurm_member.primary in ansible_play_batch }}"
_slurm_cluster: "{{ hostvars[_slurm_speaker]._slurm_answer | default({}) }}"
