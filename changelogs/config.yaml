---
title: gpufleet.cluster
changes_file: changelog.yaml
changes_format: combined
changelog_nice_yaml: true
changelog_sort: version
keep_fragments: false
notesdir: fragments
use_fqcn: true
output:
  - file: CHANGELOG.rst
    format: rst
