import { createInterface } from 'node:readline';
import { execa } from 'execa';
import { abort, aborted, stopIfAborted } from '../concourse/abort.ts';
import type { Variables } from '../config/settings.ts';
import { Failure } from '../failure.ts';
import { limits, tooLarge } from '../limits.ts';

export interface Command {
  program: string;
  args: string[];
  env: Variables;
  cwd?: string;
}

export interface Captured {
  ok: boolean;
  stdout: Buffer;
  stderr: string;
}

/** Under Guardian, Terraform gets the abort's signal itself, and says so within this time. */
const ECHO_MS = 500;
/** Concourse kills at 10 s. A second interrupt makes Terraform drop what is in flight and release its lock. */
const LAST_RESORT_MS = 8000;
const CAPTURE_TIMEOUT_MS = 10 * 60_000;

// `detached` keeps a signal to our process group from reaching Terraform as well.
const options = { extendEnv: false, reject: false, detached: true, forceKillAfterDelay: false } as const;

/** Runs a short command to its end, abort or not: recording an aborted run needs some. */
export async function capture({ program, args, env, cwd }: Command, input = ''): Promise<Captured> {
  const maxBuffer = Math.max(limits.stateBytes, limits.planBytes);
  const bounds = { maxBuffer, timeout: CAPTURE_TIMEOUT_MS };
  const result = await execa(program, args, { ...options, ...bounds, env, cwd, input, encoding: 'buffer' });
  requireStarted(program, result.code);
  if (result.isMaxBuffer) {
    throw tooLarge(`The output of ${program} ${args[0] ?? ''}`, maxBuffer, 'Split the configuration.');
  }
  const stderr = result.timedOut ? 'It gave no answer in time.' : Buffer.from(result.stderr).toString();
  return { ok: !result.failed, stdout: Buffer.from(result.stdout), stderr };
}

/** Runs a command whose lines are read as they come. An abort reaches it as an interrupt. Gives the exit code. */
export async function stream(
  { program, args, env, cwd }: Command,
  onLine: (line: string) => void,
): Promise<number | undefined> {
  stopIfAborted();
  const child = execa(program, args, { ...options, env, cwd, stdin: 'ignore', buffer: false });
  let interrupted = false;
  for (const input of [child.stdout, child.stderr]) {
    createInterface({ input }).on('line', (line) => {
      if (/^(\{"@level":"info","@message":")?Interrupt received\./.test(line)) {
        interrupted = true;
        abort();
      }
      onLine(line);
    });
  }

  const timers: NodeJS.Timeout[] = [];
  const interrupt = (): void => {
    timers.push(setTimeout(() => interrupted || child.kill('SIGINT'), ECHO_MS));
    timers.push(setTimeout(() => child.kill('SIGINT'), LAST_RESORT_MS));
  };
  aborted.addEventListener('abort', interrupt);
  const result = await child;
  aborted.removeEventListener('abort', interrupt);
  timers.forEach(clearTimeout);
  requireStarted(program, result.code);
  return result.exitCode;
}

function requireStarted(program: string, code: string | undefined): void {
  if (code === 'ENOENT') throw new Failure(`${program} is not on the PATH. Use an image that has it, or install it.`);
}
