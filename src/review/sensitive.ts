import { leaves, type Json } from '../formats/json.ts';
import { MASK } from '../log/secrets.ts';
import { child, keysOf, untyped } from './attributes.ts';
import type { BlockConfig, Change, ModuleConfig, ModuleValues, Plan, StateResource } from './plan.ts';

/** What may be shown of a value that is not itself marked sensitive. */
export interface Secrecy {
  /** Takes known secrets out of a text. It passes over short ones. */
  mask: (text: string) => string;
  /** A value that is exactly one of these is withheld, however short. */
  secrets: Set<string>;
  /** Before 1.0, the plan JSON does not mark all that the plan's text hides, so no value can be shown. */
  isMarked: boolean;
}

export function secrecyOf(plan: Plan, mask: Secrecy['mask']): Secrecy {
  const secrets = new Set(sensitiveAtSource(plan).filter((text) => text !== ''));
  return { mask, secrets, isMarked: !plan.terraform_version?.startsWith('0.') };
}

/** In the plan's text, a provider's unmarked copy of a secret that is too short for the mask. */
export function withoutShortSecrets(planText: string, secrets: Set<string>): string {
  const value = /(?<== |-> |^[ +-]{2,80})(?:"([^"\n]{1,5})"|(\d{1,5}))(?=,?$|,? -> | # )/gm;
  return planText.replace(value, (whole, text?: string, digits?: string) =>
    secrets.has(text ?? digits ?? '') ? MASK : whole,
  );
}

/** What the state marks sensitive, for a plan that cannot be read as JSON. */
export function sensitiveInState(resources: StateResource[]): string[] {
  const at = (value: Json | undefined, step: Json): Json | undefined => {
    const key = child(step, 'value');
    return child(untyped(value), leaves(child(key, 'value') ?? key).join());
  };
  return resources
    .flatMap(({ instances = [] }) => instances)
    .flatMap(({ attributes, sensitive_attributes: paths = [] }) =>
      ((paths ?? []) as Json[][]).flatMap((path) => leaves(untyped(path.reduce(at, attributes as Json)))),
    );
}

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
