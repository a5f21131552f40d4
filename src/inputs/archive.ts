import { cpSync, existsSync, readFileSync, realpathSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { create, Parser, type ReadEntry } from 'tar';
import { Failure } from '../failure.ts';
import { limits, tooLarge } from '../limits.ts';
import { privateDir } from '../on-exit.ts';
import type { Inputs } from './inputs.ts';
import { boundary } from './made-files.ts';

// The archive holds `plan`, and each other file as `files/<n>/<path>`: the path from n levels above the root module.
const FILE_ENTRY = /^files\/(\d{1,2})\/(.+)$/s;

export interface PlanFile {
  path: string;
  content: Buffer;
  mode: number;
}

export function packPlan(planFile: Buffer, files: string[], dir: string): Buffer {
  const staging = privateDir();
  writeFileSync(join(staging, 'plan'), planFile);
  const entries = [...new Set(files)].map((file) => {
    const steps = relative(dir, file).split('/');
    const levels = steps.lastIndexOf('..') + 1;
    const entry = join('files', String(levels), ...steps.slice(levels));
    cpSync(file, join(staging, entry), { dereference: true });
    return entry;
  });
  const size = ['plan', ...entries].reduce((sum, entry) => sum + statSync(join(staging, entry)).size + 2048, 0);
  if (size > limits.planBytes) {
    throw tooLarge('The plan, with the files that planning made,', limits.planBytes, 'Build large files in a task.');
  }
  const file = join(staging, 'plan.tgz');
  create({ cwd: staging, file, gzip: true, portable: true, sync: true }, ['plan', ...entries]);
  return readFileSync(file);
}

/** Reads an archive into memory, and says where each file belongs. Nothing is written. */
export function unpackPlan(archive: Buffer, inputs: Inputs): { planFile: Buffer; files: PlanFile[] } {
  const entries = readEntries(archive);
  const planFile = entries.find(({ path }) => path === 'plan')?.content;
  if (!planFile) throw damaged('it holds no plan');
  const files = entries.filter(({ path }) => path !== 'plan');
  return { planFile, files: files.map((file) => ({ ...file, path: destination(file.path, inputs) })) };
}

function readEntries(archive: Buffer): PlanFile[] {
  const entries: PlanFile[] = [];
  const faults: string[] = [];
  const parser = new Parser({ strict: true });
  parser.on('error', () => faults.push('it is not a whole tar file'));
  parser.on('entry', (entry: ReadEntry) => {
    if (entry.type !== 'File') faults.push(`its entry ${entry.path} is not a plain file`);
    const chunks: Buffer[] = [];
    entry.on('data', (chunk) => chunks.push(chunk));
    entry.on('end', () =>
      entries.push({ path: entry.path, content: Buffer.concat(chunks), mode: (entry.mode ?? 0o644) & 0o777 }),
    );
  });
  parser.end(inflate(archive));
  if (faults[0]) throw damaged(faults[0]);
  return entries;
}

function inflate(archive: Buffer): Buffer {
  try {
    return gunzipSync(archive, { maxOutputLength: limits.planBytes });
  } catch (error) {
    if (error instanceof RangeError) throw tooLarge("The saved plan's archive", limits.planBytes, 'Plan again.');
    throw damaged('it is cut short, or is not gzip');
  }
}

function destination(entry: string, inputs: Inputs): string {
  const [, levels, path] = FILE_ENTRY.exec(entry) ?? [];
  if (!path || path.split('/').some((step) => step === '..' || step === '')) {
    throw damaged(`its entry ${entry} lies outside its folder`);
  }
  const target = resolve(inputs.dir, '../'.repeat(Number(levels)), path);
  // A link among the inputs could lead outside as well.
  let existing = dirname(target);
  while (!existsSync(existing)) existing = dirname(existing);
  if (relative(realpathSync(boundary(inputs)), realpathSync(existing)).split('/')[0] !== '..') return target;
  throw new Failure(
    `The saved plan's file ${'../'.repeat(Number(levels))}${path} would lie outside the inputs. ` +
      'Give plan_run the same terraform_source as the plan, or plan again.',
  );
}

function damaged(cause: string): Failure {
  return new Failure(
    `The saved plan's archive is damaged: ${cause}. Nothing was applied. Plan again with plan_only: true.`,
  );
}
