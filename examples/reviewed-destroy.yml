# A destroy takes two manual steps: one job plans it, and another applies exactly that plan.
resource_types:
  - name: terraform
    type: registry-image
    source:
      repository: your-org/terraform-resource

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

  - name: plan-destroy
    serial_groups: [staging]
    plan:
      - get: repo
        passed: [deploy]
      - put: plan
        params:
          terraform_source: repo/terraform
          var_files: [repo/terraform/release.yml]
          plan_only: true
          action: destroy

  - name: destroy
    serial_groups: [staging]
    plan:
      - get: repo
        passed: [plan-destroy]
      - get: plan
        passed: [plan-destroy]
      - put: terraform
        params:
          terraform_source: repo/terraform
          plan_run: true
          plan_version_file: plan/version.json
          action: destroy
