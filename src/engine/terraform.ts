import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import pRetry from 'p-retry';
import { stopIfAborted } from '../concourse/abort.ts';
import type { PutSettings, Variables } from '../config/settings.ts';
import { relay, secrets } from '../log/log.ts';
import { privateDir } from '../on-exit.ts';
import * as args from './arguments.ts';
import { BACKEND_FILE, backendArgument, type Binding } from './binding.ts';
import {
  type Diagnostic,
  EngineFailure,
  forUser,
  fromJson,
  fromText,
  type JsonDiagnostic,
  lockFailure,
  type StandIns,
} from './diagnostics.ts';
import { type Engine, engineCommand } from './engine.ts';
import { capture, type Captured, type Command, commandName, stream } from './process.ts';
import { Report } from './report.ts';

export type CommandName = args.CommandName;

/** The input variables of one command. */
export interface CommandVariables {
  /** For `-var-file`, the weakest first. */
  files: string[];
  /** Whether it gets this variable's `TF_VAR_` from the environment. By default it gets all. */
  inherits?: (name: string) => boolean;
}

export interface Invocation extends StandIns {
  settings: PutSettings;
  engine: Engine;
  binding: Binding;
  env: Variables;
  variables: (command: Exclude<CommandName, 'validate'>) => CommandVariables;
}

export type ApplyResult =
  | { kind: 'applied'; warnings: string[] }
  | { kind: 'stale' }
  | {
      kind: 'failed';
      failure: EngineFailure;
      /** The configuration failed, as opposed to the backend, or the process. */
      inResources: boolean;
      /** The only copy of a state that Terraform could write neither to the backend nor to errored.tfstate. */
      dumpedState?: Buffer;
    };

interface Outcome {
  exitCode: number | undefined;
  report: Report;
}

const LOCK_RETRIES = 2;
/** In text, the engine prints one warning for all that have the same title. */
const FOLDED = /\s*\(and (one|\d+) more similar warnings? elsewhere\)$/;

/** Terraform's commands on a configuration. */
export class Terraform {
  readonly planFile = join(privateDir(), 'plan');
  readonly #invocation: Invocation;
  readonly #loggedWarnings = new Set<string>();

  constructor(invocation: Invocation) {
    this.#invocation = invocation;
    this.#addGenerated(join(invocation.dir, BACKEND_FILE), 'source.backend_config');
  }

  async init(): Promise<void> {
    const { settings, binding, variables } = this.#invocation;
    const backend = backendArgument(binding);
    this.#addGenerated(backend.replace(/^.*?=/, ''), 'source.backend_config');
    await this.#run(args.initArguments(settings, backend, variables('init').files));
  }

  /** Writes `planFile`, and gives its text, in colour and not yet logged, with Terraform's warnings. */
  async plan(mode: args.PlanMode): Promise<{ text: string; warnings: string[] }> {
    const { settings, engine, variables } = this.#invocation;
    const files = variables('plan').files;
    const report = await this.#run(args.planArguments(settings, engine.release, mode, files, this.planFile));
    return { text: this.#coloured(report.held), warnings: (await this.#unfold(report)).map(asLine) };
  }

  async import(address: string, id: string): Promise<void> {
    const { settings, variables } = this.#invocation;
    await this.#run(args.importArguments(settings, variables('import').files, address, id));
  }

  showJson(): Promise<string> {
    return this.#show('-json');
  }

  async showText(): Promise<string> {
    return this.#coloured(await this.#show());
  }

  async apply(): Promise<ApplyResult> {
    const { settings, engine, variables } = this.#invocation;
    const flags = args.applyArguments(settings, engine.release, variables('apply').files, this.planFile);
    const { exitCode, report } = await this.#stream(flags);
    const warnings = report.warnings.map(asLine);
    if (exitCode === 0) return { kind: 'applied', warnings };

    // Every failure exits with 1, so only the errors' titles tell these apart.
    const { started, dumpedState } = report;
    const titles = report.errors.map(({ summary }) => summary);
    const locked = started || dumpedState ? undefined : lockFailure(report.tail);
    if (locked) throw locked;
    if (titles.some((title) => /^Saved plan (is stale|does not match)/.test(title))) return { kind: 'stale' };
    if (titles.length > 0 && titles.every((title) => title.includes('releasing the state lock'))) {
      return { kind: 'applied', warnings: [...warnings, 'The state lock could not be released after the apply.'] };
    }
    const inBackend = titles.some((title) => /state lock|(save|saving|persist) state/i.test(title));
    const inResources = started && exitCode === 1 && !inBackend;
    return { kind: 'failed', failure: this.#failure('apply', report), inResources, dumpedState };
  }

  /** Logs nothing: the caller may do without. */
  async #show(...format: string[]): Promise<string> {
    const { ok, stdout, stderr } = await this.#inspect('show', format, this.planFile);
    if (ok) return stdout.toString();
    const said = stripVTControlCharacters(stderr).replace(/^│ ?|^╵$/gm, '');
    const errors = said
      .split('╷')
      .filter((text) => text.trim() !== '')
      .map((text) => forUser(fromText(text.trim().split('\n')), this.#invocation))
      .filter(({ isError }) => isError)
      .map(({ summary, detail, address, file, line }) => ({ summary, detail, address, file, line }));
    throw new EngineFailure(`The plan could not be read:\n${errors.map(asLine).join('\n')}`, errors);
  }

  /**
   * A plan's warnings, with those that its text has folded away. Only `validate` can give them without planning again,
   * and only those that do not depend on values; a warning that it leaves incomplete keeps its count.
   */
  async #unfold(report: Report): Promise<Diagnostic[]> {
    const warnings = [...report.warnings];
    if (!warnings.some(({ detail }) => FOLDED.test(detail))) return warnings;
    const validated = diagnosticsOf(await this.#inspect('validate', ['-json'])).map(fromJson);
    return warnings.flatMap((warning) => {
      const [, more] = FOLDED.exec(warning.detail) ?? [];
      if (!more) return [warning];
      const alike = validated
        .map((raw) => ({ raw, shown: forUser(raw, this.#invocation) }))
        .filter(({ shown }) => !shown.isError && shown.summary === warning.summary);
      const others = alike.filter(({ shown }) => shown.file !== warning.file || shown.line !== warning.line);
      const isComplete = alike.length > (more === 'one' ? 1 : Number(more));
      // The log has the first, and needs no copy of it for each place.
      const details = new Set([squeezed(warning.detail.replace(FOLDED, ''))]);
      for (const { raw, shown } of others) {
        if (!details.has(squeezed(shown.detail))) report.add(raw);
        details.add(squeezed(shown.detail));
      }
      return isComplete ? alike.map(({ shown }) => shown) : [warning, ...others.map(({ shown }) => shown)];
    });
  }

  /** Runs a command that only reads. Like `show`, `validate` needs just the variables that say where modules are. */
  async #inspect(name: 'show' | 'validate', flags: string[], ...operands: string[]): Promise<Captured> {
    const files = this.#invocation.variables('show').files.map((file) => `-var-file=${file}`);
    const result = await capture(this.#command([name, ...flags, ...files, ...operands]));
    stopIfAborted();
    return result;
  }

  #command(commandArgs: string[]): Command {
    const { settings, engine, dir, binding, env, variables } = this.#invocation;
    const name = commandArgs[0] as CommandName;
    const command = engineCommand(engine, commandArgs, dir, {
      ...args.garbageCollection(name, engine.env),
      ...env,
      ...args.flagVariables(settings, engine.release, engine.env),
      TF_WORKSPACE: binding.workspace,
    });
    const { inherits = () => true } = variables(name === 'validate' ? 'show' : name);
    const passed = ([key]: [string, string]): boolean =>
      !key.startsWith('TF_VAR_') || inherits(key.slice('TF_VAR_'.length));
    return { ...command, env: Object.fromEntries(Object.entries(command.env).filter(passed)) };
  }

  async #run(commandArgs: string[]): Promise<Report> {
    const [name = ''] = commandArgs;
    const { exitCode, report } = await this.#stream(commandArgs);
    stopIfAborted();
    if (exitCode === 0) return report;
    if (name === 'init' && report.errors.length === 0) relay(report.held);
    throw lockFailure(report.tail) ?? this.#failure(name, report);
  }

  /** If a lock is released just as Terraform asks who holds it, Terraform gives up in spite of `-lock-timeout`. */
  #stream(commandArgs: string[]): Promise<Outcome> {
    const retries = this.#invocation.settings.lockTimeoutMs > 0 ? LOCK_RETRIES : 0;
    const justReleased = new Error('The lock has just been released.');
    const attempt = async (number: number): Promise<Outcome> => {
      const report = new Report(commandArgs[0] ?? '', this.#invocation, this.#loggedWarnings);
      const exitCode = await stream(this.#command(commandArgs), report.read, () => report.activity);
      report.end();
      const wasLocked = report.errors.some(({ summary }) => summary.includes('acquiring the state lock'));
      if (wasLocked && !lockFailure(report.tail) && number <= retries) throw justReleased;
      return { exitCode, report };
    };
    return pRetry(attempt, { retries, minTimeout: 0, shouldRetry: ({ error }) => error === justReleased });
  }

  #failure(name: string, { errors, warnings }: Report): EngineFailure {
    const { path, release } = this.#invocation.engine;
    const title = errors[0]?.summary.split('\n', 1).join();
    const remedy = errors.some(({ summary }) => /^Unsupported \w+ Core version|^Incompatible module/.test(summary))
      ? ` ${release.label} does not meet required_version. Set engine_version: auto to run a version that does, ` +
        'from the image, its maker or engine_mirror; or name an executable in an input with engine_path.'
      : '';
    const message = `${commandName(path, [name])} failed${title ? `: ${title}` : ''}. Its log is above.${remedy}`;
    return new EngineFailure(secrets.mask(message), errors, warnings.map(asLine));
  }

  #coloured(text: string): string {
    return args.wantsColour(this.#invocation.engine.env) ? text : stripVTControlCharacters(text);
  }

  #addGenerated(path: string, name: string): void {
    this.#invocation.fileNames.set(path, name);
    this.#invocation.generatedFiles.add(path);
  }
}

const squeezed = (text: string): string => text.replace(/\s+/g, ' ');

function asLine({ summary, detail }: Diagnostic): string {
  return detail ? `${summary}: ${detail}` : summary;
}

/** A `validate` that cannot run, as with a flag that it does not know, prints no JSON. */
function diagnosticsOf({ stdout }: Captured): JsonDiagnostic[] {
  try {
    return (JSON.parse(stdout.toString()) as { diagnostics?: JsonDiagnostic[] }).diagnostics ?? [];
  } catch {
    return [];
  }
}
