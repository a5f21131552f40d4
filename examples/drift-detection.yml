# Each night, the deployed commit is planned again. If that would change anything, the build fails and posts what.
resource_types:
  - name: terraform
    type: registry-image
    source:
      repository: your-org/terraform-resource

  - name: slack
    type: registry-image
    source:
      repository: cfcommunity/slack-notification-resource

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

  - name: nightly
    type: time
    source:
      start: 2:00 AM
      stop: 3:00 AM

  - name: alert
    type: slack
    source:
      url: ((slack_webhook))

jobs:
  - name: deploy
    serial_groups: [staging]
    plan:
      - get: repo
        trigger: true
      - put: terraform
        params:
          terraform_source: repo/terraform
          var_files: [repo/terraform/release.yml]

  - name: detect-drift
    serial_groups: [staging]
    plan:
      - get: nightly
        trigger: true
      - get: repo
        passed: [deploy]
      - put: plan
        params:
          terraform_source: repo/terraform
          var_files: [repo/terraform/release.yml]
          plan_only: true
          speculative: true
          fail_on_changes: true
          # A plan that drifts or fails is a version too, so that its summary can be posted.
          on_error: report
      - task: fail-unless-ok
        config:
          platform: linux
          image_resource:
            type: registry-image
            source: { repository: busybox }
          inputs:
            - name: plan
          run:
            path: sh
            args: [-c, 'cat plan/status && grep -qx ok plan/status']
    on_failure:
      put: alert
      params:
        text: |
          The drift check of staging failed: $ATC_EXTERNAL_URL/builds/$BUILD_ID
          $TEXT_FILE_CONTENT
        text_file: plan/summary.md
        # Also without a summary, as when the backend is down.
        always_notify: true
