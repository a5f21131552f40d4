import { cpSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { startProcess } from '../process.ts';
import { scratchDir } from '../scratch.ts';
import type { Artifacts } from './artifacts.ts';
import type { Task, TaskConfig } from './config.ts';
import { StepFailed, untilStopped, type Container } from './resource-type.ts';

/** Runs a task's command on this machine, whatever its image. `cacheOf` gives the folder that outlasts the build. */
export async function runTask(
  task: Task & { config: TaskConfig },
  artifacts: Artifacts,
  cacheOf: (path: string) => string,
  container: Container,
) {
  const { inputs, outputs, caches, params, run } = task.config;
  const dir = scratchDir('task');
  for (const { name, path = name, optional } of inputs) {
    const artifact = task.input_mapping[name] ?? name;
    if (!optional || artifacts.has(artifact)) artifacts.copy(artifact, join(dir, path));
  }
  for (const { name, path = name } of outputs) mkdirSync(join(dir, path), { recursive: true });
  for (const { path } of caches) copy(cacheOf(path), join(dir, path));

  const variables = Object.entries({ ...params, ...task.params }).map(([name, value]) => [
    name,
    typeof value === 'string' ? value : value === null ? '' : JSON.stringify(value),
  ]);
  const env = { PATH: process.env.PATH, ...container.env, ...Object.fromEntries(variables) };
  const exit = await untilStopped(startProcess(run.path, run.args, { cwd: join(dir, run.dir ?? ''), env }), container);
  container.onLog?.(exit.stdout + exit.log);

  for (const { name, path = name } of outputs) artifacts.set(task.output_mapping[name] ?? name, join(dir, path));
  for (const { path } of caches) {
    rmSync(cacheOf(path), { recursive: true });
    copy(join(dir, path), cacheOf(path));
  }
  if (exit.code !== 0) throw new StepFailed(`exit code ${exit.code}`);
}

const copy = (from: string, to: string) => cpSync(from, to, { recursive: true, verbatimSymlinks: true });
