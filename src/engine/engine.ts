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
  /** The ID of its executable, where that settles the release. */
  file?: string;
}

export function atLeast({ version }: Release, ...wanted: VersionNumber): boolean {
  return (version[0] - wanted[0] || version[1] - wanted[1] || version[2] - wanted[2]) >= 0;
}

/** The one place that builds a command for Terraform or OpenTofu, and its environment. */
export function engineCommand(source: Source, args: string[], cwd?: string, extra: Variables = {}): Command {
  const fixed = { CHECKPOINT_DISABLE: '1', TF_IN_AUTOMATION: '1', TF_INPUT: '0', TF_DATA_DIR: '.terraform' };
  const env = { ...(process.env as Variables), ...source.env, ...fixed, TF_WORKSPACE: 'default', ...extra };
  return { program: source.engine === 'opentofu' ? 'tofu' : 'terraform', args, env, cwd };
}

/** Much of the engine's start is garbage collection. This trades memory for it, so no provider may inherit it. */
export const QUICK_START: Variables = { GOGC: '400' };

let release: Promise<Release> | undefined;

/** Asks once, unless an earlier put has asked this very file. Refuses an engine that is too old. */
export function engineRelease(source: Source, known?: KnownEngine): Promise<Release> {
  return (release ??= findRelease(source, known));
}

async function findRelease(source: Source, known: KnownEngine | undefined): Promise<Release> {
  const command = engineCommand(source, ['version'], '/', { TF_CLI_ARGS: '', ...QUICK_START });
  const file = engineFileId(command);
  const { stdout, stderr } =
    known && known.file === file ? { stdout: known.label, stderr: '' } : await capture(command);
  const [label, major, minor, patch] = /^\w+ v(\d+)\.(\d+)\.(\d+)\S*/m.exec(stdout.toString()) ?? [];
  if (!label) throw new Failure(`engine: "${command.program} version" gave no version. ${stderr.trim()}`);
  const found: Release = { name: source.engine, version: [Number(major), Number(minor), Number(patch)], label, file };
  if (atLeast(found, 0, 12, 0)) return found;
  throw new Failure(
    `${label} is too old: it cannot print a plan as JSON. Upgrade the configuration, and use an image with 0.12 or later.`,
  );
}
