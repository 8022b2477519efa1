<% macro set_up(checkout) %>
<% if checkout %>
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          submodules: recursive
          lfs: true
          persist-credentials: false
<% endif %>
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install wheelyard
        run: python -m pip install "$WHEELYARD"
<% endmacro %>
<% macro get_plan() %>
      - uses: actions/download-artifact@v5
        with:
          name: plan
          path: ${{ runner.temp }}/plan
<% endmacro %>
<% macro google(condition) %>
      - uses: google-github-actions/auth@v3
        if: << condition >>vars.GCP_IDENTITY_PROVIDER != ''
        with:
          workload_identity_provider: ${{ vars.GCP_IDENTITY_PROVIDER }}
<% endmacro %>
<% if publishes %>
name: wheelyard publish

on:
  schedule:
    - cron: "17 2 * * *"
  push:
    tags: ["v*"]
  workflow_dispatch:
<% else %>
name: wheelyard checks

on:
  pull_request:
  push:
    branches: [<< branch | github_branch >>]
<% endif %>

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: << "false" if publishes else "${{ github.event_name == 'pull_request' }}" >>

env:
  WHEELYARD: << requirement | github_variable >>
<% if publishes %>
  JOB: ${{ github.ref_type == 'tag' && 'release' || 'nightly' }}
<% else %>
  JOB: ${{ github.event_name == 'pull_request' && 'presubmit' || 'continuous' }}
<% endif %>

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
<< set_up(true) >>
      - id: plan
        run: |
          matrix=$(wheelyard plan "$JOB"<< source >> --format github)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v4
        with:
          name: plan
          path: build_output/plan.json
          overwrite: true

  build:
    name: ${{ matrix.name }}
    needs: plan
    runs-on: ubuntu-latest
<% if publishes %>
    permissions:
      contents: read
      id-token: write # Only for staging in a bucket. Remove it if you have none.
<% endif %>
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    steps:
<< set_up(true) >>
<< get_plan() >>
      - uses: actions/cache@v4
        if: env.JOB != 'release'
        with:
          path: |
            ~/.cache/wheelyard/ccache
            ~/.cache/wheelyard/downloads
          key: wheelyard-${{ matrix.name }}-${{ github.sha }}
          restore-keys: wheelyard-${{ matrix.name }}-
      - name: Build, check and test
        env:
          TARGET: ${{ matrix.target }}
        run: |
          wheelyard run "$JOB"<< source >> --plan "$RUNNER_TEMP/plan/plan.json" --target "$TARGET"
<% if publishes %>
<< google("matrix.stages && ") >>
      - name: Stage
        if: matrix.stages
        run: wheelyard stage
<% endif %>
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: output-${{ matrix.name }}
          path: build_output
          overwrite: true

  finish:
    needs: [plan, build]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-latest
<% if publishes %>
    environment: publish # Tie PyPI's trusted publisher to this, so that build jobs cannot upload.
    permissions:
      id-token: write
<% else %>
    permissions:
      pull-requests: write
<% endif %>
    steps:
<< set_up(false) >>
<< get_plan() >>
      - uses: actions/download-artifact@v5
        with:
          pattern: output-*
          path: outputs
      - name: Report
<% if not publishes %>
        env:
          GITHUB_TOKEN: ${{ github.token }}
<% endif %>
        run: |
          mkdir -p outputs
          wheelyard report outputs --plan "$RUNNER_TEMP/plan/plan.json" --comment
<% if publishes %>
<< google("") >>
      - name: Promote
        run: |
          << collect_staging >>
          wheelyard promote --plan "$RUNNER_TEMP/plan/plan.json"
<% endif %>
