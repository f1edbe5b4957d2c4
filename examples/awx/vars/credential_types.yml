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

  # One secret a type, since an empty field would override the inventory's value. Each travels in the
  # environment, since Ansible would take braces in an extra variable for a template.
  - name: gpufleet munge key
    description: Sets slurm_munge_key.
    inputs:
      fields: [{id: secret, label: Key in base64, type: string, secret: true}]
      required: [secret]
    injectors:
      env:
        SLURM_MUNGE_KEY: !unsafe "{{ secret }}"
      extra_vars:
        slurm_munge_key: !unsafe "{% raw %}{{ lookup('env', 'SLURM_MUNGE_KEY') }}{% endraw %}"

  - name: gpufleet Slurm database
    description: Sets slurm_database_password.
    inputs:
      fields: [{id: secret, label: Password, type: string, secret: true}]
      required: [secret]
    injectors:
      env:
        SLURM_DATABASE_PASSWORD: !unsafe "{{ secret }}"
      extra_vars:
        slurm_database_password: !unsafe "{% raw %}{{ lookup('env', 'SLURM_DATABASE_PASSWORD') }}{% endraw %}"

  - name: gpufleet PagerDuty
    description: Sets audit_pagerduty_key.
    inputs:
      fields: [{id: secret, label: Integration key, type: string, secret: true}]
      required: [secret]
    injectors:
      env:
        AUDIT_PAGERDUTY_KEY: !unsafe "{{ secret }}"
      extra_vars:
        audit_pagerduty_key: !unsafe "{% raw %}{{ lookup('env', 'AUDIT_PAGERDUTY_KEY') }}{% endraw %}"

  - name: gpufleet webhook
    description: Sets audit_webhook_url.
    inputs:
      fields: [{id: secret, label: URL, type: string, secret: true}]
      required: [secret]
    injectors:
      env:
        AUDIT_WEBHOOK_URL: !unsafe "{{ secret }}"
      extra_vars:
        audit_webhook_url: !unsafe "{% raw %}{{ lookup('env', 'AUDIT_WEBHOOK_URL') }}{% endraw %}"

  - name: gpufleet Kubernetes join
    description: Sets kubernetes_agent_token.
    inputs:
      fields: [{id: secret, label: Bootstrap token, type: string, secret: true}]
      required: [secret]
    injectors:
      env:
        KUBERNETES_AGENT_TOKEN: !unsafe "{{ secret }}"
      extra_vars:
        kubernetes_agent_token: !unsafe "{% raw %}{{ lookup('env', 'KUBERNETES_AGENT_TOKEN') }}{% endraw %}"

  - name: gpufleet model server
    description: Sets model_server_api_key.
    inputs:
      fields: [{id: secret, label: API key, type: string, secret: true}]
      required: [secret]
    injectors:
      env:
        MODEL_SERVER_API_KEY: !unsafe "{{ secret }}"
      extra_vars:
        model_server_api_key: !unsafe "{% raw %}{{ lookup('env', 'MODEL_SERVER_API_KEY') }}{% endraw %}"

  - name: gpufleet Hugging Face
    description: Sets model_server_hf_token.
    inputs:
      fields: [{id: secret, label: Token, type: string, secret: true}]
      required: [secret]
    injectors:
      env:
        MODEL_SERVER_HF_TOKEN: !unsafe "{{ secret }}"
      extra_vars:
        model_server_hf_token: !unsafe "{% raw %}{{ lookup('env', 'MODEL_SERVER_HF_TOKEN') }}{% endraw %}"
