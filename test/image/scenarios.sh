#!/usr/bin/env bash
# The core scenarios, inside an image, on each engine that it holds. Needs nothing that the image lacks.
# Usage: scenarios.sh BACKEND_CONFIG_JSON, for an empty S3 bucket. run.ts supplies one.
set -euo pipefail
shopt -s inherit_errexit
export AWS_EC2_METADATA_DISABLED=true CHECKPOINT_DISABLE=1 ATC_EXTERNAL_URL=https://ci.example.com
backend_config=$1

# pick EXPRESSION: a part of the JSON on stdin, which is named `it`.
pick() { node -p "const it = JSON.parse(fs.readFileSync(0, 'utf8')); JSON.stringify($1)"; }

expect() {
  [[ $2 == "$3" ]] || { echo "not ok: $engine: $1: expected $3, got $2" && exit 1; }
  echo "ok: $engine: $1"
}

# put PARAMS: prints the version. Each step has a directory of its own, as in Concourse.
put() {
  local dir
  dir=$(mktemp -d)
  mkdir "$dir/src"
  cat >"$dir/src/main.tf" <<'HCL'
variable "release" {}
resource "terraform_data" "app" { input = var.release }
output "release" { value = terraform_data.app.output }
HCL
  /opt/resource/out "$dir" <<<"{\"source\": $source, \"params\": {\"terraform_source\": \"src\", $1}}" | pick it.version
}

# get VERSION FILE: prints that JSON file.
get() {
  local dir
  dir=$(mktemp -d)
  /opt/resource/in "$dir" <<<"{\"source\": $source, \"version\": $1}" >/dev/null
  pick it <"$dir/$2"
}

# revisions VERSION: prints the revisions that check lists.
revisions() { /opt/resource/check <<<"{\"source\": $source, \"version\": $1}" | pick 'it.map((v) => v.revision)'; }

scenarios() {
  engine=$1
  source="{\"engine\": \"$engine\", \"env_name\": \"$engine\", \"backend_type\": \"s3\", \"backend_config\": $backend_config}"
  local plan first second destroyed
  expect 'a new environment has no versions' "$(revisions null)" '[]'

  plan=$(BUILD_ID=1 put '"plan_only": true, "vars": {"release": "v1"}')
  expect 'a plan says that it changes something' "$(get "$plan" changed)" true
  first=$(BUILD_ID=2 put '"plan_run": true')
  expect 'the saved plan is applied' "$(get "$first" metadata)" '{"release":"v1"}'

  plan=$(BUILD_ID=3 put '"plan_only": true, "vars": {"release": "v2"}')
  second=$(BUILD_ID=3 put '"vars": {"release": "v2"}')
  expect 'a plan leads to the apply of its build' "$(get "$plan" metadata)" '{"release":"v2"}'
  expect 'an old version keeps its outputs' "$(get "$first" metadata)" '{"release":"v1"}'
  expect 'check lists the applies in order' "$(revisions "$first")" "$(pick 'it.map((v) => v.revision)' <<<"[$first,$second]")"

  destroyed=$(BUILD_ID=4 put '"action": "destroy", "vars": {"release": "v2"}')
  expect 'a destroy leaves no outputs' "$(get "$destroyed" metadata)" '{}'
}

engine=
if command -v terraform >/dev/null; then scenarios terraform; fi
if command -v tofu >/dev/null; then scenarios opentofu; fi
[[ -n $engine ]] || { echo 'not ok: the image holds no engine' && exit 1; }
