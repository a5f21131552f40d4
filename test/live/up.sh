#!/usr/bin/env bash
# Starts compose.yml, and gives it the images that the suite needs. Leaves fly and a certificate in .tools/concourse.
set -euo pipefail
cd "$(dirname "$0")/../.."
export TEST_CERTS_DIR=$PWD/.tools/concourse
mkdir -p "$TEST_CERTS_DIR"

# The mocks of Google and Azure serve this certificate, which the worker hands to its containers.
npx tsx -e "import('./test/support/clouds/identity.ts').then(({ certificate }) => certificate('172.31.250.1'))"
docker compose -f test/live/compose.yml up --detach

for image in terraform-resource:. stand-in:test/live/stand-in; do
  docker build -t "localhost:5000/${image%%:*}" "${image#*:}"
  docker push "localhost:5000/${image%%:*}"
done

curl -fsS --retry 60 --retry-delay 2 --retry-all-errors -o "$TEST_CERTS_DIR/fly" \
  "http://localhost:8080/api/v1/cli?arch=$(dpkg --print-architecture)&platform=linux"
chmod +x "$TEST_CERTS_DIR/fly"
