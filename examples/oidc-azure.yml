# Azure without a stored secret: a person approves each plan, and every step signs in with Concourse's ID token.
# The token stays out of `source`, where each new one would drop the versions. So a check cannot sign in, and is off.
var_sources:
  - name: azure
    type: idtoken
    config:
      audience: ['api://AzureADTokenExchange']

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
    check_every: never
    source: &staging
      env_name: staging
      backend_type: azurerm
      backend_config:
        storage_account_name: ((storage_account))
        container_name: ((state_container))
        key: terraform.tfstate
        use_azuread_auth: true
      # The backend and the azurerm provider both read these.
      env:
        ARM_TENANT_ID: ((azure_tenant_id))
        ARM_SUBSCRIPTION_ID: ((azure_subscription_id))
        ARM_CLIENT_ID: ((azure_client_id))
        ARM_USE_OIDC: 'true'

  # The same environment. Plans put here never pass for a deployment.
  - name: plan
    type: terraform
    check_every: never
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
          env: &token
            ARM_OIDC_TOKEN: ((azure:token))
        get_params: &sign-in
          env: *token

  # Nothing triggers this job: starting it is the approval.
  - name: apply
    serial_groups: [staging]
    plan:
      - get: repo
        passed: [plan]
      - get: plan
        passed: [plan]
        params: *sign-in
      - put: terraform
        params:
          terraform_source: repo/terraform
          plan_run: true
          plan_version_file: plan/version.json
          env: *token
        get_params: *sign-in

  - name: smoke-test
    plan:
      - get: terraform
        passed: [apply]
        trigger: true
        params: *sign-in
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
