<% if publishes %>
name: wheelyard publish

on:
  schedule:
    - cron: "17 2 * * *"
  push:
    tags: [<< tag_prefix | github_tags >>]
  workflow_dispatch:
<% else %>
name: wheelyard checks

on:
  pull_request:
  push:
    branches: [<< branch | github_branch >>]
<% endif %>

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: << "false" if publishes else "${{ github.event_name == 'pull_request' }}" >>

defaults:
  run:
    shell: bash

env:
<% if publishes %>
  JOB: ${{ github.ref_type == 'tag' && 'release' || 'nightly' }}
<% else %>
  JOB: ${{ github.event_name == 'pull_request' && 'presubmit' || 'continuous' }}
  WY_COMPILER_CACHE_SIZE: 400MiB # All of a repository's caches share 10 GB.
<% endif %>
  WHEELYARD: << requirement | github_variable >>
  # What builds wheelyard. Its own dependencies are locked inside it.
  WHEELYARD_BUILDER: |
<% for line in builder %>
    << line >>
<% endfor %>

jobs:
