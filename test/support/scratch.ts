import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const repoRoot = resolve(dirname(fileURLToPath(import.meta.url)), '../..');

/** File contents by relative path. */
export type Files = Record<string, string | Uint8Array>;

/** The first process to ask owns the folder and removes it at exit; test workers inherit it. */
export function scratchRoot(): string {
  if (process.env.TEST_SCRATCH) return process.env.TEST_SCRATCH;
  // Short, since providers put Unix sockets below it.
  const root = mkdtempSync(join(tmpdir(), 'tfr-'));
  process.on('exit', () => rmSync(root, { recursive: true, force: true, maxRetries: 3 }));
  return (process.env.TEST_SCRATCH = root);
}

/** A fresh folder that lasts until the run ends. */
export function scratchDir(name = 'dir', files: Files = {}): string {
  return writeFiles(mkdtempSync(join(scratchRoot(), `${name}-`)), files);
}

export function writeFiles(dir: string, files: Files): string {
  mkdirSync(dir, { recursive: true });
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    const isScript = typeof content === 'string' && content.startsWith('#!');
    writeFileSync(join(dir, path), content, { mode: isScript ? 0o777 : 0o666 });
  }
  return dir;
}
