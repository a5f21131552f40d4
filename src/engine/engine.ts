import type { EngineName, Source, Variables } from '../config/settings.ts';
import { Failure } from '../failure.ts';
import type { KnownEngine } from '../history/history-index.ts';
import { engineFileId } from './engine-file.ts';
import { capture, type Command } from './process.ts';

export type VersionNumber = [number, number, number];

export interface Release {
  name: EngineName;
  version: VersionNumber;
  /** As the engine names itself: `Terraform v1.5.7`. */
  label: string;
  /** The ID of its executable, where that alone decides the release. */
  file?: string;
}

/** Terraform or OpenTofu, as far as it takes to start it. */
export interface Program {
  path: string;
  env: Variables;
}

export interface Engine extends Program {
  release: Release;
}

/** A `source`, with the means to start its engine. The engine is looked for only when a store needs it. */
export interface Access extends Source {
  program(): Promise<Program>;
}

/** What only a put has. */
export interface Whereabouts {
  /** The step's directory. */
  root: string;
  /** The configuration's directory. */
  dir: string;
  /** `engine_path`, as written. */
  enginePath: string | undefined;
}

export interface Expectation {
  /** What the last put's engine said of its version, which spares this one a start. */
  known?: KnownEngine;
  /** For `plan_run`: the label of the engine that made the plan. */
  planned?: string;
}

/** Much of the engine's start is garbage collection. This trades memory for it, so no provider may inherit it. */
export const QUICK_START: Variables = { GOGC: '400' };

export function atLeast({ version }: Release, ...wanted: VersionNumber): boolean {
  return (version[0] - wanted[0] || version[1] - wanted[1] || version[2] - wanted[2]) >= 0;
}

/** The one place that builds a command for Terraform or OpenTofu. */
export function engineCommand({ path, env }: Program, args: string[], cwd?: string, extra: Variables = {}): Command {
  return { program: path, args, env: { ...env, ...extra }, cwd };
}

export function accessTo(source: Source, where?: Whereabouts): Access {
  let program: Promise<Program> | undefined;
  return { ...source, program: () => (program ??= findProgram(source, where)) };
}

function findProgram(source: Source, _where?: Whereabouts): Promise<Program> {
  const fixed = { CHECKPOINT_DISABLE: '1', TF_IN_AUTOMATION: '1', TF_INPUT: '0', TF_DATA_DIR: '.terraform' };
  const env = { ...(process.env as Variables), ...source.env, ...fixed, TF_WORKSPACE: 'default' };
  return Promise.resolve({ path: source.engine === 'opentofu' ? 'tofu' : 'terraform', env });
}

/** The engine of a put. Refuses one that is too old. */
export async function findEngine(access: Access, where: Whereabouts, { known }: Expectation): Promise<Engine> {
  const program = await access.program();
  const command = engineCommand(program, ['version'], where.dir, { TF_CLI_ARGS: '', ...QUICK_START });
  const file = engineFileId(command);
  const { stdout, stderr } =
    known && known.file === file ? { stdout: known.label, stderr: '' } : await capture(command);
  const [label, major, minor, patch] = /^\w+ v(\d+)\.(\d+)\.(\d+)\S*/m.exec(stdout.toString()) ?? [];
  if (!label) throw new Failure(`engine: "${command.program} version" gave no version. ${stderr.trim()}`);
  const release: Release = { name: access.engine, version: [Number(major), Number(minor), Number(patch)], label, file };
  if (atLeast(release, 0, 12, 0)) return { ...program, release };
  throw new Failure(
    `${label} is too old: it cannot print a plan as JSON. Upgrade the configuration, and use an image with 0.12 or later.`,
  );
}
