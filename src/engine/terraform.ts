import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { stopIfAborted } from '../concourse/abort.ts';
import type { PutSettings, Variables } from '../config/settings.ts';
import { Failure } from '../failure.ts';
import { privateDir } from '../on-exit.ts';
import * as args from './arguments.ts';
import { backendArgument, type Binding } from './binding.ts';
import { engineCommand, QUICK_START, type Release } from './engine.ts';
import { lockFailure } from './lock.ts';
import { capture, type Command, stream } from './process.ts';
import { Report } from './report.ts';

const LOCK_ATTEMPTS = 3;

export interface Invocation {
  settings: PutSettings;
  release: Release;
  dir: string;
  binding: Binding;
  env: Variables;
  varFiles: string[];
  /** A plan does not hold ephemeral variables, so its apply needs them again. */
  ephemeral: { names: string[]; files: string[] };
}

export type ApplyResult =
  | { kind: 'applied'; warnings: string[] }
  | { kind: 'stale' }
  /** `inResources`: the configuration failed, as opposed to the backend, or the process. */
  | { kind: 'failed'; failure: Failure; inResources: boolean };

/** Terraform's commands on a configuration. */
export class Terraform {
  readonly planFile = join(privateDir(), 'plan');
  readonly #invocation: Invocation;

  constructor(invocation: Invocation) {
    this.#invocation = invocation;
  }

  async init(): Promise<void> {
    const { settings, binding, varFiles } = this.#invocation;
    await this.#run(args.initArguments(settings, backendArgument(binding), varFiles), QUICK_START);
  }

  /** Writes `planFile`, and gives Terraform's warnings. */
  async plan(mode: args.PlanMode): Promise<string[]> {
    const { settings, varFiles } = this.#invocation;
    const flags = args.planArguments(settings, mode, varFiles, this.planFile);
    return (await this.#run(['plan', ...this.#logFormat(), ...flags])).warnings;
  }

  async import(address: string, id: string): Promise<void> {
    await this.#run(args.importArguments(this.#invocation.settings, this.#invocation.varFiles, address, id));
  }

  async show(format: 'json' | 'text'): Promise<string> {
    const flags = format === 'json' ? ['-json'] : [];
    const { ok, stdout, stderr } = await capture(this.#command(['show', ...flags, this.planFile]));
    stopIfAborted();
    if (!ok) throw new Failure(`The plan could not be read:\n${stripVTControlCharacters(stderr).trim()}`);
    return stdout.toString();
  }

  /** A plan from an earlier step holds its variables, and Terraform objects to other values. */
  async apply(origin: 'fresh' | 'saved'): Promise<ApplyResult> {
    const { settings, ephemeral } = this.#invocation;
    const flags = args.applyArguments(settings, ephemeral.files, this.planFile);
    const command = this.#command(['apply', ...this.#logFormat(), ...flags]);
    const passed = (name: string): boolean =>
      origin === 'fresh' || !name.startsWith('TF_VAR_') || ephemeral.names.includes(name.slice('TF_VAR_'.length));
    const env = Object.fromEntries(Object.entries(command.env).filter(([name]) => passed(name)));

    const { exitCode, report } = await this.#stream({ ...command, env });
    if (exitCode === 0) return { kind: 'applied', warnings: report.warnings };

    // Every failure exits with 1, so only the errors' titles tell these apart.
    const { errors, started, warnings } = report;
    const locked = started ? undefined : lockFailure(report.text);
    if (locked) throw locked;
    if (errors.some((error) => /^Saved plan (is stale|does not match)/.test(error))) return { kind: 'stale' };
    if (errors.length > 0 && errors.every((error) => error.includes('releasing the state lock'))) {
      return { kind: 'applied', warnings: [...warnings, 'The state lock could not be released after the apply.'] };
    }
    const inBackend = errors.some((error) => /state lock|(save|saving|persist) state/i.test(error));
    return {
      kind: 'failed',
      failure: this.#failure('apply', report),
      inResources: started && exitCode === 1 && !inBackend,
    };
  }

  #logFormat(): string[] {
    return args.hasJsonLog(this.#invocation.release) ? ['-json'] : [];
  }

  #command(commandArgs: string[], tuning: Variables = {}): Command {
    const { settings, dir, binding, env } = this.#invocation;
    const extra = { ...tuning, ...env, ...args.redirectedFlags(settings), TF_WORKSPACE: binding.workspace };
    return engineCommand(settings.source, commandArgs, dir, extra);
  }

  async #run(commandArgs: string[], tuning?: Variables): Promise<Report> {
    const { exitCode, report } = await this.#stream(this.#command(commandArgs, tuning));
    stopIfAborted();
    if (exitCode !== 0) throw lockFailure(report.text) ?? this.#failure(commandArgs[0] ?? '', report);
    return report;
  }

  /** If a lock is released just as Terraform asks who holds it, Terraform gives up in spite of `-lock-timeout`. */
  async #stream(command: Command): Promise<{ exitCode: number | undefined; report: Report }> {
    for (let attempt = 1; ; attempt++) {
      const report = new Report();
      const exitCode = await stream(command, report.read);
      const lockedByNobody =
        report.errors.some((error) => error.includes('acquiring the state lock')) && !lockFailure(report.text);
      const waits = this.#invocation.settings.lockTimeoutMs > 0 && attempt < LOCK_ATTEMPTS;
      if (!lockedByNobody || !waits) return { exitCode, report };
    }
  }

  #failure(command: string, { errors: [first] }: Report): Failure {
    return new Failure(`${this.#command([]).program} ${command} failed${first ? `: ${first}` : ''}. Its log is above.`);
  }
}
