---
# The tests run the playbooks themselves.
scenario:
  test_sequence: [destroy, create, verify, destroy]
