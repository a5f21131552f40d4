# Two stacks in one repository. The app takes two of the network's outputs, and one of them is a secret.
resource_types:
  - name: terraform
    type: registry-image
    source:
      repository: your-org/terraform-resource

resources:
  - name: network-code
    type: git
    source:
      uri: ((repo_uri))
      branch: main
      paths: [stacks/network]

  - name: app-code
    type: git
    source:
      uri: ((repo_uri))
      branch: main
      paths: [stacks/app]

  - name: network
    type: terraform
    source:
      env_name: staging
      backend_type: s3
      backend_config:
        bucket: ((state_bucket))
        key: network.tfstate
        region: us-east-1
        use_lockfile: true
        access_key: ((aws_access_key))
        secret_key: ((aws_secret_key))

  - name: app
    type: terraform
    source:
      env_name: staging
      backend_type: s3
      backend_config:
        bucket: ((state_bucket))
        key: app.tfstate
        region: us-east-1
        use_lockfile: true
        access_key: ((aws_access_key))
        secret_key: ((aws_secret_key))

jobs:
  - name: network
    serial: true
    plan:
      - get: network-code
        trigger: true
      - put: network
        params:
          terraform_source: network-code/stacks/network

  - name: app
    serial: true
    plan:
      - get: app-code
        trigger: true
      - get: network
        passed: [network]
        trigger: true
      # Without `reveal`, Concourse redacts each of these values in the log.
      - load_var: network
        file: network/metadata.json
      - put: app
        params:
          terraform_source: app-code/stacks/app
          # Single values: `var_files: [network/metadata]` would also override the app's `size` with the network's.
          vars:
            subnet: ((.:network.subnet))
            join_token: ((.:network.join_token))
