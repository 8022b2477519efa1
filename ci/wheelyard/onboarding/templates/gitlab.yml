# Scope upload credentials to the `publish` environment: then no build job gets them.
# For comments on merge requests, set GITLAB_TOKEN to a token with the api scope.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables: {JOB: presubmit}
    - if: $CI_PIPELINE_SOURCE == "schedule"
      variables: {JOB: nightly}
    - if: $CI_COMMIT_TAG =~ /^v/
      variables: {JOB: release}
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables: {JOB: continuous}

plan:
  image: python:3.12
  variables:
    GIT_DEPTH: "0"
    GIT_SUBMODULE_STRATEGY: recursive
    WHEELYARD: << requirement | gitlab_variable >>
  script:
    - python -m pip install "$WHEELYARD"
    - |-
      wheelyard plan "$JOB"<< source >> --format gitlab > wheelyard-pipeline.yml
  artifacts:
    paths: [wheelyard-pipeline.yml, build_output/plan.json]

wheels:
  needs: [plan]
  trigger:
    include:
      - artifact: wheelyard-pipeline.yml
        job: plan
    strategy: depend
