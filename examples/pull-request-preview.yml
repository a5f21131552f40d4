# Each pull request gets its plan as a comment, while the deploy's own plan waits for approval.
resource_types:
  - name: terraform
    type: registry-image
    source:
      repository: your-org/terraform-resource

  - name: pull-request
    type: registry-image
    source:
      repository: teliaoss/github-pr-resource

resources:
  - name: repo
    type: git
    source:
      uri: ((repo_uri))
      branch: main

  - name: terraform
    type: terraform
    source: &staging
      env_name: staging
      backend_type: s3
      backend_config:
        bucket: ((state_bucket))
        key: terraform.tfstate
        region: us-east-1
        use_lockfile: true
        access_key: ((aws_access_key))
        secret_key: ((aws_secret_key))

  # The same environment. Plans put here never pass for a deployment.
  - name: plan
    type: terraform
    source:
      <<: *staging
      check_for: [plan]

  - name: pull-request
    type: pull-request
    source:
      repository: your-org/infrastructure
      access_token: ((github_token))
      # Planning runs the pull request's code with the backend's credentials.
      disable_forks: true

jobs:
  - name: preview
    plan:
      - get: pull-request
        trigger: true
        version: every
      - put: preview
        resource: plan
        params:
          terraform_source: pull-request/terraform
          var_files: [pull-request/terraform/release.yml]
          plan_only: true
          speculative: true
          # A plan that fails is a version too, so that its errors can be posted.
          on_error: report
      - put: pull-request
        params:
          path: pull-request
          comment_file: preview/summary.md
      - task: fail-unless-ok
        config:
          platform: linux
          image_resource:
            type: registry-image
            source: { repository: busybox }
          inputs:
            - name: preview
          run:
            path: sh
            args: [-c, 'cat preview/status && grep -qx ok preview/status']

  - name: plan
    serial_groups: [staging]
    plan:
      - get: repo
        trigger: true
      - put: plan
        params:
          terraform_source: repo/terraform
          var_files: [repo/terraform/release.yml]
          plan_only: true

  # Nothing triggers this job: starting it is the approval.
  - name: apply
    serial_groups: [staging]
    plan:
      - get: repo
        passed: [plan]
      - get: plan
        passed: [plan]
      - put: terraform
        params:
          terraform_source: repo/terraform
          plan_run: true
          plan_version_file: plan/version.json
