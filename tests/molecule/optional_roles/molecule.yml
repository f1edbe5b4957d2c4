---
ansible:
  playbooks:
    converge: ../../../site.yml
scenario:
  test_sequence: [destroy, create, prepare, converge, verify, destroy]
