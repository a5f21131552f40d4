import { lstatSync, readdirSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { isPrivateDir } from '../on-exit.ts';
import type { Inputs } from './inputs.ts';

/** The directory within which a plan's files are found and restored: the inputs, if the configuration is among them. */
export function boundary({ root, dir }: Inputs): string {
  return relative(root, dir).split('/')[0] === '..' ? dir : root;
}

/** Call this before planning, and its result after: it gives the files that planning wrote, such as an archive. */
export function watchFiles(inputs: Inputs): () => string[] {
  const before = stamps(boundary(inputs), new Map());
  return () =>
    [...stamps(boundary(inputs), new Map())]
      .filter(([path, stamp]) => before.get(path) !== stamp)
      .map(([path]) => path);
}

function stamps(dir: string, found: Map<string, string>): Map<string, string> {
  for (const entry of readdirSync(dir, { withFileTypes: true })) {
    const path = join(dir, entry.name);
    // The last: this process's own temporary files, should TMPDIR lie among the inputs.
    const skipped =
      entry.name === '.git' || (basename(dir) === '.terraform' && entry.name !== 'modules') || isPrivateDir(path);
    if (skipped) continue;
    if (entry.isDirectory()) stamps(path, found);
    else if (entry.isFile()) found.set(path, String(lstatSync(path, { bigint: true }).ctimeNs));
  }
  return found;
}
