---
# `!unsafe` leaves the braces for AWX to fill in.
gpufleet_credential_types:
  - name: gpufleet AWS and Google Cloud
    description: For an inventory source that reads both clouds, since a source takes one credential.
    inputs:
      fields:
        - {id: access_key, label: AWS access key, type: string}
        - {id: secret_key, label: AWS secret key, type: string, secret: true}
        - {id: session_token, label: AWS session token, type: string, secret: true}
        - {id: google_key, label: Google service account key (JSON), type: string, secret: true, multiline: true}
      required: [access_key, secret_key, google_key]
    injectors:
      file:
        template: !unsafe "{{ google_key }}"
      env:
        AWS_ACCESS_KEY_ID: !unsafe "{{ access_key }}"
        AWS_SECRET_ACCESS_KEY: !unsafe "{{ secret_key }}"
        AWS_SESSION_TOKEN: !unsafe "{{ session_token }}"
        GOOGLE_APPLICATION_CREDENTIALS: !unsafe "{{ tower.filename }}"

  # One secret a type, since an empty field would override the inventory's value.
  - name: gpufleet munge key
    description: Sets slurm_munge_key.
    inputs:
      fields: [{id: secret, label: Key in base64, type: string, secret: true}]
      required: [secret]
    injectors:
      extra_vars:
        slurm_munge_key: !unsafe "{{ secret }}"

  - name: gpufleet Slurm database
    description: Sets slurm_database_password.
    inputs:
      fields: [{id: secret, label: Password, type: string, secret: true}]
      required: [secret]
    injectors:
      env:
        SLURM_DATABASE_PASSWORD: !unsafe "{{ secret }}"
      extra_vars:
        # After 24.6, AWX lets Ansible run a template in this value. A password that looks like one is fetched.
        slurm_database_password: !unsafe >-
          {{ "{{ lookup('env', 'SLURM_DATABASE_PASSWORD') }}"
          if "{{" in secret or "{%" in secret or "{#" in secret else secret }}

  - name: gpufleet PagerDuty
    description: Sets audit_pagerduty_key.
    inputs:
      fields: [{id: secret, label: Integration key, type: string, secret: true}]
      required: [secret]
    injectors:
      extra_vars:
        audit_pagerduty_key: !unsafe "{{ secret }}"

  - name: gpufleet webhook
    description: Sets audit_webhook_url.
    inputs:
      fields: [{id: secret, label: URL, type: string, secret: true}]
      required: [secret]
    injectors:
      extra_vars:
        audit_webhook_url: !unsafe "{{ secret }}"

  - name: gpufleet Kubernetes join
    description: Sets kubernetes_agent_token.
    inputs:
      fields: [{id: secret, label: Bootstrap token, type: string, secret: true}]
      required: [secret]
    injectors:
      extra_vars:
        kubernetes_agent_token: !unsafe "{{ secret }}"

  - name: gpufleet model server
    description: Sets model_server_api_key.
    inputs:
      fields: [{id: secret, label: API key, type: string, secret: true}]
      required: [secret]
    injectors:
      extra_vars:
        model_server_api_key: !unsafe "{{ secret }}"

  - name: gpufleet Hugging Face
    description: Sets model_server_hf_token.
    inputs:
      fields: [{id: secret, label: Token, type: string, secret: true}]
      required: [secret]
    injectors:
      extra_vars:
        model_server_hf_token: !unsafe "{{ secret }}"
