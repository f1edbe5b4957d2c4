---
- name: Prepare the user's Prometheus, as the manual says
  hosts: watchers
  gather_facts: false
  become: true
  tasks:
    - name: Install Prometheus
      ansible.builtin.apt:
        name: prometheus
        install_recommends: false
        update_cache: true

    - name: Configure it
      ansible.builtin.copy:
        dest: /etc/prometheus/prometheus.yml
        mode: "0644"
        content: |
          global: {scrape_interval: 2s, evaluation_interval: 2s}
          rule_files: [/etc/prometheus/gpufleet/rules.yml]
          scrape_configs:
            - job_name: gpufleet
              honor_labels: true
              file_sd_configs:
                - files: [/etc/prometheus/gpufleet/targets.json]
