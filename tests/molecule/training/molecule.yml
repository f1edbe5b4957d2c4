---
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/terraform_state.yml
  playbooks:
    converge: ../../../site.yml
scenario:
  test_sequence: [destroy, create, converge, verify, destroy]
