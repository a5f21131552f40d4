import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { startProcess, type Exit, type Running } from './process.ts';
import { repoRoot, scratchDir, writeFiles, type Files } from './scratch.ts';
import { toolEnv, type EngineName } from './tools.ts';

export type Version = Record<string, string>;
export type Executable = 'check' | 'in' | 'out';
export interface Reply {
  version: Version;
  metadata: { name: string; value: string }[];
}

export interface StepOptions {
  engine?: EngineName;
  /** Written below the step's directory. */
  files?: Files;
  /** The step's directory, instead of a fresh one. */
  dir?: string;
  /** Added to the container's environment; `undefined` removes a variable. */
  env?: Record<string, string | undefined>;
  /** Where check, in and out lie. */
  binDir?: string;
  withProviders?: boolean;
  onLog?: (text: string) => void;
}

export interface StepResult<R> extends Exit {
  /** Undefined if the step failed. */
  reply: R;
  dir: string;
  /** The step's TMPDIR and HOME. */
  tmp: string;
  home: string;
  file(name: string): string;
  json(name: string): ReturnType<typeof JSON.parse>;
}

export type RunningStep<R> = Running<StepResult<R>> & { dir: string; tmp: string };

/** Starts a built executable as a container would: with a fresh directory, HOME and TMPDIR. Text goes in as it is. */
export function startStep<R>(name: Executable, request: object | string, options: StepOptions = {}): RunningStep<R> {
  const dir = writeFiles(options.dir ?? scratchDir(name), options.files ?? {});
  const tmp = scratchDir('tmp');
  const clean = toolEnv(options.engine, options);
  const running = startProcess(join(options.binDir ?? join(repoRoot, 'bin'), name), name === 'check' ? [] : [dir], {
    cwd: dir,
    env: { ...clean, TMPDIR: tmp, ...options.env },
    input: typeof request === 'string' ? request : JSON.stringify(request),
    onLog: options.onLog,
  });
  const file = (path: string) => readFileSync(join(dir, path), 'utf8');
  const json = (path: string) => JSON.parse(file(path));
  const done = running.done.then((exit) => {
    const reply = exit.code === 0 ? JSON.parse(exit.stdout) : undefined;
    return { ...exit, reply, dir, tmp, home: clean.HOME!, file, json };
  });
  return { ...running, done, dir, tmp };
}

/** What Concourse tells `in` and `out` about the build. */
export function buildEnv(id: number | string, job = 'deploy'): Record<string, string> {
  return {
    BUILD_ID: String(id),
    BUILD_NAME: String(id),
    BUILD_JOB_NAME: job,
    BUILD_PIPELINE_NAME: 'infrastructure',
    BUILD_TEAM_NAME: 'main',
    ATC_EXTERNAL_URL: 'https://ci.example.com',
  };
}
