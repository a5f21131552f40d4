import type { Plan } from '../src/review/plan.ts';

export const CONFIGURATION = `
variable "name" { default = "value" }
resource "terraform_data" "app" { triggers_replace = var.name }
output "name" { value = terraform_data.app.id }
`;

const address = 'terraform_data.app';
const change = {
  before: { id: 'id' },
  after: {},
  after_unknown: { id: true },
  before_sensitive: {},
  after_sensitive: {},
};
const values = { root_module: { resources: [{ values: change.before, sensitive_values: {} }] } };
const plan: Plan = {
  format_version: '1.2',
  variables: { name: { value: 'value' } },
  planned_values: values,
  prior_state: { values },
  resource_changes: [
    {
      address,
      mode: 'managed',
      type: 'terraform_data',
      name: 'app',
      action_reason: 'replace_because_cannot_update',
      change: { ...change, actions: ['delete', 'create'], replace_paths: [['triggers_replace']] },
    },
  ],
  output_changes: { name: { actions: ['update'], before: 'id', after_unknown: true } },
  configuration: {
    root_module: {
      variables: { name: { default: 'value' } },
      resources: [{ address, expressions: { triggers_replace: { references: ['var.name'] } } }],
      outputs: { name: { expression: { references: [`${address}.id`, address] } } },
    },
  },
};

/** No engine exists during a build. This one says enough for a put to run its usual code: it replaces a resource. */
export const ENGINE = `#!/bin/sh
case "$1" in
  version) echo 'Terraform v1.15.0' ;;
  init) echo 'Initialised.' ;;
  show) echo '${JSON.stringify(plan)}' ;;
  *) echo '{"@level":"info","@message":"Done."}' ;;
esac
`;
