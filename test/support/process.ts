import { spawn, type ChildProcess } from 'node:child_process';
import { signalTree } from './process-tree.ts';
import { until } from './wait.ts';

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  /** stderr */
  log: string;
}

export interface Running<Result = Exit> {
  process: ChildProcess;
  /** Never rejects for an exit code. */
  done: Promise<Result>;
  /** stderr so far. */
  log(): string;
  waitForLog(pattern: string | RegExp): Promise<void>;
  /** Signals the top process only, as containerd does. */
  kill(signal?: NodeJS.Signals): void;
  /** Signals it and all its descendants, as Guardian does. */
  killAll(signal?: NodeJS.Signals): void;
}

export interface ProcessOptions {
  env: Record<string, string | undefined>;
  cwd?: string;
  input?: string | Uint8Array;
  onLog?: (text: string) => void;
}

export function startProcess(file: string, args: string[], { env, cwd, input = '', onLog }: ProcessOptions): Running {
  const child = spawn(file, args, { env, cwd });
  let stdout = '';
  let log = '';
  let ended = false;
  child.stdout.setEncoding('utf8').on('data', (text: string) => (stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    log += text;
    onLog?.(text);
  });
  // A program may refuse its input before reading all of it.
  child.stdin.on('error', () => {}).end(input);
  const done = new Promise<Exit>((resolve, reject) => {
    child.on('error', reject).on('close', (code, signal) => {
      ended = true;
      resolve({ code, signal, stdout, log });
    });
  });
  const logged = (pattern: string | RegExp) =>
    typeof pattern === 'string' ? log.includes(pattern) : pattern.test(log);
  return {
    process: child,
    done,
    log: () => log,
    async waitForLog(pattern) {
      await until(`${pattern} in the log`, () => logged(pattern) || ended);
      if (!logged(pattern)) throw new Error(`${file} ended without logging ${pattern}:\n${log}`);
    },
    kill: (signal = 'SIGTERM') => void child.kill(signal),
    killAll(signal = 'SIGTERM') {
      if (child.exitCode === null && child.signalCode === null) signalTree(child.pid!, signal);
    },
  };
}

/** Runs a program that must succeed. */
export async function run(file: string, args: string[], options: ProcessOptions): Promise<Exit> {
  const exit = await startProcess(file, args, options).done;
  if (exit.code !== 0) throw new Error(`${[file, ...args].join(' ')} failed:\n${exit.stdout}${exit.log}`);
  return exit;
}
