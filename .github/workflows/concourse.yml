name: Concourse

on:
  workflow_dispatch:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  live:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      # The tests install their programs with the runner's conda.
      - run: echo "$CONDA/condabin" >> "$GITHUB_PATH"
      - run: npm ci --ignore-scripts
      - run: test/live/up.sh
      - run: npm run test:concourse
        env:
          FLY: ${{ github.workspace }}/.tools/concourse/fly
          TEST_CERTS_DIR: ${{ github.workspace }}/.tools/concourse
