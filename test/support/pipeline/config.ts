import { parse } from 'yaml';
import { z } from 'zod';

// The part of Concourse's pipeline format that the runner knows. It refuses the rest, rather than ignore it.

export type Keys = Record<string, unknown>;
const keys = z.record(z.string(), z.unknown());
const named = z.array(z.strictObject({ name: z.string() })).default([]);

const get = z.strictObject({
  get: z.string(),
  resource: z.string().optional(),
  passed: z.array(z.string()).default([]),
  trigger: z.boolean().default(false),
  version: z.union([z.enum(['latest', 'every']), z.record(z.string(), z.string())]).default('latest'),
  params: keys.optional(),
});
const put = z.strictObject({
  put: z.string(),
  resource: z.string().optional(),
  inputs: z.union([z.enum(['all', 'detect']), z.array(z.string())]).default('detect'),
  params: keys.optional(),
  get_params: keys.optional(),
  no_get: z.boolean().default(false),
});
const task = z.strictObject({
  task: z.string(),
  params: keys.optional(),
  config: z.strictObject({
    platform: z.literal('linux'),
    image_resource: z.strictObject({ type: z.string(), source: keys }),
    inputs: named,
    outputs: named,
    params: keys.optional(),
    run: z.strictObject({ path: z.string(), args: z.array(z.string()).default([]) }),
  }),
});
const loadVar = z.strictObject({
  load_var: z.string(),
  file: z.string(),
  format: z.enum(['json', 'yaml', 'yml', 'trim', 'raw']).optional(),
  reveal: z.boolean().optional(),
});

export type Get = z.infer<typeof get>;
export type Put = z.infer<typeof put>;
export type Task = z.infer<typeof task>;
export type LoadVar = z.infer<typeof loadVar>;
export type Action = Get | Put | Task | LoadVar | { do: Step[] } | { in_parallel: Step[] } | { try: Step };
export type Step = Action & { attempts?: number; on_success?: Step; on_failure?: Step; ensure?: Step };

const step: z.ZodType<Step> = z.lazy(() => {
  const modifiers = { attempts: z.number().optional(), ...hooks };
  return z.union([
    get.extend(modifiers),
    put.extend(modifiers),
    task.extend(modifiers),
    loadVar.extend(modifiers),
    z.strictObject({ do: z.array(step), ...modifiers }),
    z.strictObject({ in_parallel: z.array(step), ...modifiers }),
    z.strictObject({ try: step, ...modifiers }),
  ]);
});
const hooks = { on_success: step.optional(), on_failure: step.optional(), ensure: step.optional() };

const resource = z.strictObject({ name: z.string(), type: z.string(), source: keys, icon: z.string().optional() });
const job = z.strictObject({
  name: z.string(),
  plan: z.array(step),
  // Builds run one at a time here anyway.
  serial: z.boolean().optional(),
  serial_groups: z.array(z.string()).optional(),
  ...hooks,
});
const pipeline = z.strictObject({
  resource_types: z.array(resource).default([]),
  resources: z.array(resource),
  jobs: z.array(job),
});

export type ResourceConfig = z.infer<typeof resource>;
export type Job = z.infer<typeof job>;
export type Config = z.infer<typeof pipeline>;

export const parseConfig = (yaml: string): Config => pipeline.parse(parse(yaml, { merge: true }));
