# As manual-approval.yml, but a plan that changes nothing goes through by itself.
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
      # Concourse has no `if`, so the put runs across a list of one or none. In a `try`, its failure would stay green.
      - task: decide
        config:
          platform: linux
          image_resource:
            type: registry-image
            source: { repository: busybox }
          inputs:
            - name: plan
          outputs:
            - name: decision
          run:
            path: sh
            args:
              - -ec
              - |
                if grep -qx false plan/changed; then echo '["no changes"]'; else echo '[]'; fi > decision/reasons.json
      - load_var: reasons
        file: decision/reasons.json
        reveal: true
      - across:
          - var: reason
            values: ((.:reasons))
        put: terraform
        params:
          terraform_source: repo/terraform
          plan_run: true
          plan_version_file: plan/version.json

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

  # Without `passed`, it follows an apply by either job.
  - name: smoke-test
    plan:
      - get: terraform
        trigger: true
      - task: show-outputs
        config:
          platform: linux
          image_resource:
            type: registry-image
            source: { repository: busybox }
          inputs:
            - name: terraform
          run:
            path: cat
            args: [terraform/metadata]
