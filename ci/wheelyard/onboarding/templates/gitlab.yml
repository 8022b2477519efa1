# Scope each upload credential to the environment `publish` (releases) or `publish-nightly`, and
# GITLAB_TOKEN (api scope, for comments on merge requests) to `report`. Then no build job gets one.
variables:
  WHEELYARD: << requirement | gitlab_variable >>

.wheelyard:
  image: python:3.12
  variables:
    GIT_DEPTH: "0"
    GIT_SUBMODULE_STRATEGY: recursive
    # What builds wheelyard. Its own dependencies are locked inside it.
    WHEELYARD_BUILDER: |
<% for line in builder %>
      << line >>
<% endfor %>
  before_script:
<% for line in install_lines %>
    - |-
      << line >>
<% endfor %>

