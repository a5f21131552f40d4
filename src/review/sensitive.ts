import { leaves, type Json } from '../formats/json.ts';
import { child, keysOf } from './attributes.ts';
import type { BlockConfig, Change, ModuleConfig, ModuleValues, Plan } from './plan.ts';

/** Every string and number that the plan marks sensitive, as text. */
export function sensitiveValues(plan: Plan): string[] {
  const declared = plan.configuration?.root_module?.outputs;
  const inOutputs = [
    ...Object.entries(plan.output_changes ?? {}).flatMap(([name, change]) => [
      ...marked(change.after, declared?.[name]?.sensitive),
      ...inChange(change),
    ]),
    ...[plan.prior_state?.values, plan.planned_values].flatMap((values) =>
      Object.values(values?.outputs ?? {}).flatMap(({ value, sensitive }) => marked(value, sensitive)),
    ),
  ];
  return [...new Set([...sensitiveAtSource(plan), ...inOutputs])].filter((text) => text !== '');
}

/** Those of variables and resources. An output is marked whole, so its harmless parts would be among its values. */
export function sensitiveAtSource(plan: Plan): string[] {
  const root = plan.configuration?.root_module ?? {};
  return [
    ...Object.entries(plan.variables ?? {}).map(([name, { value }]) =>
      marked(value, root.variables?.[name]?.sensitive),
    ),
    ...[...(plan.resource_changes ?? []), ...(plan.resource_drift ?? [])].map(({ change }) => inChange(change)),
    ...[plan.prior_state?.values, plan.planned_values].map((values) => inResources(values?.root_module ?? {})),
    inConfiguration(root, {}),
  ].flat();
}

function inChange(change: Change): string[] {
  return [...marked(change.before, change.before_sensitive), ...marked(change.after, change.after_sensitive)];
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
