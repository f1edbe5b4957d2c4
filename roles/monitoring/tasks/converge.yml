---
- name: List Prometheus' targets from the inventory # noqa: run-once[task]
  gpufleet.cluster._scraping:
    step: targets
    default_folder: /etc/prometheus/gpufleet
  register: _monitoring_scraping
  run_once: true

- name: Run the exporters
  ansible.builtin.import_tasks: exporters.yml

- name: Write the rules and the dashboard # noqa: run-once[task]
  ansible.builtin.copy:
    src: prometheus/
    dest: "{{ item.folder }}/"
    mode: "0644"
    directory_mode: "0755"
  loop: "{{ _monitoring_scraping.servers }}"
  delegate_to: "{{ item.host | default('localhost') }}"
  become: "{{ item.host | default('localhost') != 'localhost' }}"
  run_once: true
  notify: monitoring changed

- name: Write the targets # noqa: run-once[task]
  gpufleet.cluster._scrape_targets:
    path: "{{ item.folder }}/targets.json"
    targets: "{{ _monitoring_scraping.targets[item.number] }}"
    known: "{{ _monitoring_scraping.known }}"
    prune: "{{ _monitoring_scraping.prune }}"
  loop: "{{ _monitoring_scraping.servers }}"
  delegate_to: "{{ item.host | default('localhost') }}"
  become: "{{ item.host | default('localhost') != 'localhost' }}"
  run_once: true
  notify: monitoring changed
