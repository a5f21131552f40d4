import { basename, join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { stopIfAborted } from '../concourse/abort.ts';
import type { PutSettings, Variables } from '../config/settings.ts';
import { Failure } from '../failure.ts';
import { privateDir } from '../on-exit.ts';
import * as args from './arguments.ts';
import { backendArgument, type Binding } from './binding.ts';
import { type Engine, engineCommand, QUICK_START } from './engine.ts';
import { lockFailure } from './lock.ts';
import { capture, type Command, stream } from './process.ts';
import { Report } from './report.ts';

const LOCK_ATTEMPTS = 3;

export type CommandName = 'init' | 'plan' | 'import' | 'show' | 'apply';

/** The input variables of one command. */
export interface CommandVariables {
  /** For `-var-file`, the weakest first. */
  files: string[];
  /** Whether it gets this variable's `TF_VAR_` from the environment. By default it gets all. */
  inherits?: (name: string) => boolean;
}

export interface Invocation {
  settings: PutSettings;
  engine: Engine;
  dir: string;
  binding: Binding;
  env: Variables;
  variables: (command: CommandName) => CommandVariables;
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
    const { settings, binding, variables } = this.#invocation;
    await this.#run(args.initArguments(settings, backendArgument(binding), variables('init').files), QUICK_START);
  }

  /** Writes `planFile`, and gives its text, in colour and not yet logged, with Terraform's warnings. */
  async plan(mode: args.PlanMode): Promise<{ text: string; warnings: string[] }> {
    const { settings, variables } = this.#invocation;
    const flags = args.planArguments(settings, mode, variables('plan').files, this.planFile);
    const { warnings } = await this.#run(['plan', ...this.#logFormat(), ...flags]);
    return { text: await this.showText(), warnings };
  }

  async import(address: string, id: string): Promise<void> {
    const { settings, variables } = this.#invocation;
    await this.#run(args.importArguments(settings, variables('import').files, address, id));
  }

  showJson(): Promise<string> {
    return this.#show(['-json']);
  }

  showText(): Promise<string> {
    return this.#show([]);
  }

  async #show(format: string[]): Promise<string> {
    const flags = [...format, ...this.#invocation.variables('show').files.map((file) => `-var-file=${file}`)];
    const { ok, stdout, stderr } = await capture(this.#command(['show', ...flags, this.planFile]));
    stopIfAborted();
    if (!ok) throw new Failure(`The plan could not be read:\n${stripVTControlCharacters(stderr).trim()}`);
    return stdout.toString();
  }

  async apply(): Promise<ApplyResult> {
    const { settings, variables } = this.#invocation;
    const flags = args.applyArguments(settings, variables('apply').files, this.planFile);
    const { exitCode, report } = await this.#stream(this.#command(['apply', ...this.#logFormat(), ...flags]));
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
    return args.hasJsonLog(this.#invocation.engine.release) ? ['-json'] : [];
  }

  #command(commandArgs: string[], tuning: Variables = {}): Command {
    const { settings, engine, dir, binding, env, variables } = this.#invocation;
    const extra = { ...tuning, ...env, ...args.redirectedFlags(settings), TF_WORKSPACE: binding.workspace };
    const command = engineCommand(engine, commandArgs, dir, extra);
    const { inherits = () => true } = variables(commandArgs[0] as CommandName);
    const passed = ([name]: [string, string]): boolean =>
      !name.startsWith('TF_VAR_') || inherits(name.slice('TF_VAR_'.length));
    return { ...command, env: Object.fromEntries(Object.entries(command.env).filter(passed)) };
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
    return new Failure(
      `${basename(this.#invocation.engine.path)} ${command} failed${first ? `: ${first}` : ''}. Its log is above.`,
    );
  }
}
