import { leaves, type Json } from '../formats/json.ts';
import { child, keysOf } from './attributes.ts';
import type { BlockConfig, ModuleConfig, ModuleValues, Plan } from './plan.ts';

/** Every string and number that the plan marks sensitive, as text. */
export function sensitiveValues(plan: Plan): string[] {
  const root = plan.configuration?.root_module ?? {};
  const resources = [...(plan.resource_changes ?? []), ...(plan.resource_drift ?? [])];
  const changes = [...resources.map(({ change }) => change), ...Object.values(plan.output_changes ?? {})];
  const found = [
    ...Object.entries(plan.variables ?? {}).map(([name, { value }]) =>
      marked(value, root.variables?.[name]?.sensitive),
    ),
    ...Object.entries(plan.output_changes ?? {}).map(([name, { after }]) =>
      marked(after, root.outputs?.[name]?.sensitive),
    ),
    ...changes.map((change) => marked(change.before, change.before_sensitive)),
    ...changes.map((change) => marked(change.after, change.after_sensitive)),
    ...[plan.prior_state?.values, plan.planned_values].flatMap((values) => [
      ...Object.values(values?.outputs ?? {}).map(({ value, sensitive }) => marked(value, sensitive)),
      inResources(values?.root_module ?? {}),
    ]),
    inConfiguration(root, {}),
  ];
  return [...new Set(found.flat())].filter((text) => text !== '');
}

function marked(value: Json | undefined, marks: Json | undefined): string[] {
  if (marks === true) return leaves(value);
  return keysOf(marks).flatMap((key) => marked(child(value, key), child(marks, key)));
}

/** A data source that was read while planning is only here, not among the changes. */
function inResources({ resources = [], child_modules = [] }: ModuleValues): string[] {
  return [
    ...resources.flatMap(({ values, sensitive_values }) => marked(values, sensitive_values)),
    ...child_modules.flatMap(inResources),
  ];
}

/** The defaults of sensitive variables, and the constants that module calls give them. */
function inConfiguration({ variables = {}, module_calls = {} }: ModuleConfig, call: BlockConfig): string[] {
  return [
    ...Object.entries(variables).flatMap(([name, variable]) =>
      marked([variable.default ?? null, child(call.expressions?.[name], 'constant_value') ?? null], variable.sensitive),
    ),
    ...Object.values(module_calls).flatMap((inner) => inConfiguration(inner.module ?? {}, inner)),
  ];
}
