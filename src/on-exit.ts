import { existsSync, mkdtempSync, rmSync, statfsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { messageOf } from './failure.ts';
import { warn } from './log/log.ts';

const ROOM_BYTES = 1024 * 1024;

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

/** The second is memory. With it, a state can be saved and its version recorded after an apply has filled the disk. */
export function temporaryPlaces(): string[] {
  return [resolve(tmpdir()), '/dev/shm'];
}

function hasRoom(dir: string): boolean {
  if (!existsSync(dir)) return false;
  const { bavail, bsize } = statfsSync(dir);
  return bavail * bsize >= ROOM_BYTES;
}

const privateDirs = new Set<string>();

/** A new directory that only this user can read, outside the inputs, which is gone when the process ends. */
export function privateDir(): string {
  const dir = mkdtempSync(join(temporaryPlaces().find(hasRoom) ?? resolve(tmpdir()), 'terraform-resource-'));
  onExit(() => rmSync(dir, { recursive: true, force: true }));
  privateDirs.add(dir);
  return dir;
}

export function isPrivateDir(path: string): boolean {
  return privateDirs.has(path);
}
