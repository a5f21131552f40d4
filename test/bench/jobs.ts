import { join } from 'node:path';
import { repoRoot, scratchDir, type Files } from '../support/scratch.ts';
import { buildEnv, type Version } from '../support/step.ts';

export type Step = 'check' | 'get' | 'put' | 'plan, then apply';

export interface Command {
  line: string[];
  cwd: string;
  env?: Record<string, string>;
  input?: string;
}

/** Lays out fresh directories for each run, as new containers would have. */
export type Job = () => Command[];

/** An environment, as `source` names it, and its configuration. */
export interface Stack {
  source: { backend_type: string; backend_config: object; env_name: string; env: Record<string, string> };
  files: Files;
}

export const ownBin = join(repoRoot, 'bin');

let lastChange = 0;

/** A step of any resource type. Each put changes one resource. */
export function stepJob(binDir: string, step: Step, { source, files }: Stack, version?: Version): Job {
  const command = (name: string, request: object): Command => {
    const cwd = scratchDir(name, name === 'out' ? files : {});
    const line = name === 'check' ? [join(binDir, name)] : [join(binDir, name), cwd];
    return { line, cwd, env: buildEnv(2000 + lastChange), input: JSON.stringify({ source, ...request }) };
  };
  return () => {
    if (step === 'check' || step === 'get') return [command(step === 'get' ? 'in' : step, { version })];
    const params = { terraform_source: 'src', vars: { v: `change-${++lastChange}` } };
    const modes = step === 'put' ? [{}] : [{ plan_only: true }, { plan_run: true }];
    return modes.map((mode) => command('out', { params: { ...params, ...mode } }));
  };
}

/** The same job on the same state with bare Terraform. */
export function bareJob(step: Step, { source, files }: Stack): Job {
  const backend = JSON.stringify({ terraform: { backend: { [source.backend_type]: source.backend_config } } });
  const env = { ...source.env, TF_INPUT: '0', TF_WORKSPACE: source.env_name };
  const inFreshDir = (configuration: Files, ...lines: string[]) => {
    const cwd = join(scratchDir('bare', { ...configuration, 'src/backend.tf.json': backend }), 'src');
    // Without a configuration, init must not install the providers that the state names.
    const envOf = (line: string) =>
      line === 'init' && configuration !== files ? { ...env, TF_WORKSPACE: 'default' } : env;
    return ['init', ...lines].map((line) => ({ line: ['terraform', ...line.split(' ')], cwd, env: envOf(line) }));
  };
  return () => {
    const [change, plan] = [`-var v=change-${++lastChange}`, join(scratchDir('plan'), 'plan')];
    if (step === 'check') return inFreshDir({}, 'state pull');
    if (step === 'get') return inFreshDir({}, 'state pull', 'output -json');
    if (step === 'put') return inFreshDir(files, `apply -auto-approve ${change}`, 'output -json');
    return [...inFreshDir(files, `plan -out ${plan} ${change}`), ...inFreshDir(files, `apply ${plan}`)];
  };
}
