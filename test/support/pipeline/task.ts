import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { startProcess } from '../process.ts';
import type { Artifacts } from './artifacts.ts';
import type { Task } from './config.ts';
import { StepFailed } from './resource-type.ts';

/** Runs a task's command on this machine, whatever its image. */
export async function runTask({ config, params }: Task, artifacts: Artifacts, log: (text: string) => void) {
  const cwd = artifacts.mount(config.inputs.map(({ name }) => name));
  for (const { name } of config.outputs) mkdirSync(join(cwd, name), { recursive: true });
  const variables = Object.entries({ ...config.params, ...params }).map(([name, value]) => [
    name,
    typeof value === 'string' ? value : JSON.stringify(value),
  ]);
  const env = { PATH: process.env.PATH, ...Object.fromEntries(variables) };
  const exit = await startProcess(config.run.path, config.run.args, { cwd, env }).done;
  log(exit.stdout + exit.log);
  for (const { name } of config.outputs) artifacts.set(name, join(cwd, name));
  if (exit.code !== 0) throw new StepFailed(`exit code ${exit.code}`);
}
