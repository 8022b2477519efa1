<< marker >>
.<< id >>when:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables: {JOB: presubmit}
    - if: << tag_prefix | gitlab_tags >>
      variables: {JOB: release}
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE == "schedule"
      variables: {JOB: nightly, WHEELYARD_ENVIRONMENT: publish-nightly}
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables: {JOB: continuous}

# A nightly must sort above every release. If those are in a private bucket, give the schedule the
# variable PRIVATE_BUCKET. These two jobs then look there, since the plan gets no credentials.
.<< id >>for-a-private-bucket:
  extends: .wheelyard
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE == "schedule" && $PRIVATE_BUCKET

<< id >>draft:
  extends: .<< id >>for-a-private-bucket
  script:
    - |-
      wheelyard plan nightly<< source >> --set WY_RELEASED= -o draft > /dev/null
  artifacts:
    paths: [draft/plan.json]
    expire_in: 1 day

<< id >>released:
  extends: .<< id >>for-a-private-bucket
  needs: [<< id >>draft]
  environment: {name: publish-nightly, action: access}
  variables: {GIT_STRATEGY: empty}
  script:
    - versions=$(wheelyard released --plan draft/plan.json)
    - echo "WY_RELEASED=${versions:-auto}" > released.env
  artifacts:
    reports: {dotenv: released.env}

<< id >>plan:
  extends: [.wheelyard, .<< id >>when]
  needs: [{job: << id >>released, optional: true}]
  script:
    - |-
      pipeline=$(wheelyard plan "$JOB"<< source >> --format gitlab)
    - echo "$pipeline" > build_output/pipeline.yml
  artifacts:
    paths: [build_output]
    expire_in: 2 weeks

<< id >>wheels:
  extends: .<< id >>when
  needs: [<< id >>plan]
  trigger:
    include:
      - artifact: build_output/pipeline.yml
        job: << id >>plan
    strategy: depend
