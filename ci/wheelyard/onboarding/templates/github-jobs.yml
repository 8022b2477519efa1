<% macro checkout(own_only=false) %>
      - uses: << "actions/checkout" | pinned >>
<% if own_only %>
        if: ${{ !matrix.handoff }}
<% endif %>
        with:
          fetch-depth: 0
          submodules: recursive
          lfs: true
          persist-credentials: false
<% endmacro %>
<% macro install(own_only=false) %>
      - uses: << "actions/setup-python" | pinned >>
        with:
          python-version: "3.12"
      - name: Install wheelyard
<% if own_only %>
        if: ${{ !matrix.handoff }}
<% endif %>
        run: |
<% for line in install_lines %>
          << line >>
<% endfor %>
<% endmacro %>
<% macro get_plan(name="plan") %>
      - uses: << "actions/download-artifact" | pinned >>
        with:
          name: << id >><< name >>
          path: ${{ runner.temp }}/plan
      - name: Check that no job has replaced the plan
        env:
          SHA256: ${{ needs.<< id >><< name >>.outputs.sha256 }}
        run: echo "$SHA256  $RUNNER_TEMP/plan/plan.json" | sha256sum --check
<% endmacro %>
<% macro keep(name, path, condition="") %>
      - uses: << "actions/upload-artifact" | pinned >>
<% if condition %>
        if: << condition >>
<% endif %>
        with:
          name: << id >><< name >>
          path: << path >>
          retention-days: << 14 if publishes else 5 >>
          overwrite: true
<% endmacro %>
<% macro get_results() %>
      - uses: << "actions/download-artifact" | pinned >>
        with:
          pattern: << id >>output-*
          path: outputs/built
      - uses: << "actions/download-artifact" | pinned >>
        with:
          pattern: << id >>returned-*
          path: returned
<% endmacro %>
<% macro log_in() %>
      - uses: << "google-github-actions/auth" | pinned >>
        if: vars.GCP_IDENTITY_PROVIDER != ''
        with:
          workload_identity_provider: ${{ vars.GCP_IDENTITY_PROVIDER }}
      - uses: << "aws-actions/configure-aws-credentials" | pinned >>
        if: vars.AWS_ROLE != ''
        with:
          role-to-assume: ${{ vars.AWS_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
<% endmacro %>
<% set plan = '"$RUNNER_TEMP/plan/plan.json"' %>
<% set on_main = "github.ref == " ~ (("refs/heads/" ~ branch) | github_literal) %>
  << marker >>
<% if publishes %>
  # A nightly must sort above every release. Where those are in a private bucket, these two jobs
  # look there, since the plan runs the project's code and so gets no credentials.
  << id >>draft:
    if: >-
      << on_main >> && (vars.GCP_IDENTITY_PROVIDER != '' || vars.AWS_ROLE != '')
    runs-on: ubuntu-latest
    permissions:
      contents: read
    outputs:
      sha256: ${{ steps.plan.outputs.sha256 }}
    steps:
<< checkout() >>
<< install() >>
      - id: plan
        run: |
          wheelyard plan "$JOB"<< source >> --set WY_RELEASED= > /dev/null
          echo "sha256=$(sha256sum < build_output/plan.json | cut -c -64)" >> "$GITHUB_OUTPUT"
<< keep("draft", "build_output/plan.json") >>

  << id >>released:
    needs: << id >>draft
    runs-on: ubuntu-latest
    environment: publish-nightly
    permissions:
      id-token: write # For the bucket.
    outputs:
      versions: ${{ steps.look.outputs.versions }}
    steps:
<< install() >>
<< get_plan("draft") >>
<< log_in() >>
      - id: look
        run: |
          versions=$(wheelyard released --plan << plan >>)
          echo "versions=$versions" >> "$GITHUB_OUTPUT"

<% endif %>
  << id >>plan:
<% if publishes %>
    needs: << id >>released
    # Only the main branch and this project's tags publish. `:` is the character after 9.
    if: >-
      !cancelled() && (<< on_main >> || (github.ref_type == 'tag' &&
      github.ref_name >= << (tag_prefix ~ "0") | github_literal >> && github.ref_name < << (tag_prefix ~ ":") | github_literal >>))
<% endif %>
    runs-on: ubuntu-latest
    permissions:
      contents: read
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
      sha256: ${{ steps.plan.outputs.sha256 }}
    steps:
<< checkout() >>
<< install() >>
      - id: plan
<% if publishes %>
        env:
          WY_RELEASED: ${{ needs.<< id >>released.outputs.versions || 'auto' }}
<% endif %>
        run: |
          matrix=$(wheelyard plan "$JOB"<< source >> --format github)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"
          echo "sha256=$(sha256sum < build_output/plan.json | cut -c -64)" >> "$GITHUB_OUTPUT"
<< keep("plan", "build_output/plan.json") >>
<< keep("kit", "build_output/" ~ kit, "hashFiles('build_output/" ~ kit ~ "') != ''") >>

  # The project's code runs here, so this job gets no credential and no identity token.
  << id >>build:
    name: << id >>${{ matrix.name }}
    needs: << id >>plan
    if: ${{ !cancelled() && needs.<< id >>plan.result == 'success' }}
    runs-on: ${{ matrix.runs_on }}
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.<< id >>plan.outputs.matrix) }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
<< checkout(true) >>
<< install(true) >>
      - uses: << "actions/download-artifact" | pinned >>
        with:
          name: << id >>${{ matrix.handoff && 'kit' || 'plan' }}
          path: ${{ runner.temp }}/plan
<% if not publishes %>
      - id: downloads # Each is checked against its lock before it is used.
        if: ${{ !matrix.handoff }}
        uses: << "actions/cache/restore" | pinned >>
        with:
          path: ~/.cache/wheelyard/downloads
          key: wheelyard-<< id >>downloads-${{ matrix.name }}-${{ hashFiles('**/envs/*', '**/wheelyard.yaml', '.github/workflows/wheelyard-checks.yml') }}
      - id: objects
        if: ${{ !matrix.handoff }}
        uses: << "actions/cache/restore" | pinned >>
        with:
          path: ~/.cache/wheelyard/ccache
          key: wheelyard-<< id >>objects-${{ matrix.name }}@${{ github.sha }}
          restore-keys: wheelyard-<< id >>objects-${{ matrix.name }}@
<% endif %>
      - name: Build, check and test
        if: ${{ !matrix.handoff }}
        run: |
          wheelyard run "$JOB"<< source >> --plan << plan >> --target "$TARGET"
<< keep("output-${{ matrix.name }}", "build_output", "${{ !cancelled() && !matrix.handoff }}") >>
<% if not publishes %>
<% for step, folder in (("downloads", "downloads"), ("objects", "ccache")) %>
      - uses: << "actions/cache/save" | pinned >>
        if: github.event_name == 'push' && !matrix.handoff && steps.<< step >>.outputs.cache-hit != 'true'
        with:
          path: ~/.cache/wheelyard/<< folder >>
          key: ${{ steps.<< step >>.outputs.cache-primary-key }}
<% endfor %>
<% endif %>
      - uses: << "docker/setup-qemu-action" | pinned >>
        if: matrix.emulates
        with:
          cache-image: false
      - name: Build and test with cibuildwheel
        if: matrix.handoff
        run: python "$RUNNER_TEMP/plan/<< kit >>" --target "$TARGET" --output returned
<< keep("returned-${{ matrix.name }}", "returned", "${{ !cancelled() && matrix.handoff }}") >>

  << id >>report:
    needs: [<< id >>plan, << id >>build]
    if: ${{ !cancelled() && needs.<< id >>plan.result == 'success' }}
    runs-on: ubuntu-latest
<% if not publishes %>
    permissions:
      pull-requests: write # For the comment.
<% endif %>
    steps:
<< install() >>
<< get_plan() >>
<< get_results() >>
      - name: Report
<% if not publishes %>
        env:
          GITHUB_TOKEN: ${{ github.token }}
<% endif %>
        run: |
          mkdir -p outputs returned
          wheelyard collect returned --plan << plan >> -o outputs/collected || true
          wheelyard report outputs --plan << plan >> --comment<< " --comment-key " ~ id ~ "summary" if id else "" >>
<% if publishes %>

  # This job holds the credentials, so it has no checkout and runs no wheel.
  << id >>promote:
    needs: [<< id >>plan, << id >>build, << id >>report]
    if: ${{ !cancelled() && needs.<< id >>build.result == 'success' && needs.<< id >>report.result == 'success' }}
    runs-on: ubuntu-latest
    # Tie each trusted publisher to its environment, and the environment to its tags or its branch.
    environment: ${{ github.ref_type == 'tag' && 'publish' || 'publish-nightly' }}
    permissions:
      id-token: write # For PyPI, attestations and buckets.
      # contents: write # For WY_RELEASE_ASSETS.
    steps:
<< install() >>
<< get_plan() >>
<< get_results() >>
      - name: Check what cibuildwheel built
        run: |
          mkdir -p outputs returned
          wheelyard collect returned --plan << plan >> -o outputs/collected
<< log_in() >>
      - name: Promote
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          wheelyard stage --plan << plan >> --from outputs
          wheelyard promote --plan << plan >>
<% endif %>
