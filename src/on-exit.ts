import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { messageOf } from './failure.ts';
import { warn } from './log/log.ts';

/** Undoes something when the process ends, for whatever reason; the latest first. */
export function onExit(undo: () => void): void {
  process.setMaxListeners(0).prependListener('exit', () => {
    try {
      undo();
    } catch (error) {
      warn(`A temporary file could not be cleaned up: ${messageOf(error)}`);
    }
  });
}

const privateDirs = new Set<string>();

/** A new directory that only this user can read, outside the inputs, which is gone when the process ends. */
export function privateDir(): string {
  const dir = mkdtempSync(join(resolve(tmpdir()), 'terraform-resource-'));
  onExit(() => rmSync(dir, { recursive: true, force: true }));
  privateDirs.add(dir);
  return dir;
}

export function isPrivateDir(path: string): boolean {
  return privateDirs.has(path);
}
