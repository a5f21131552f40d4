import { accessSync, closeSync, constants, openSync, readSync, realpathSync, statSync } from 'node:fs';
import { basename, delimiter, resolve } from 'node:path';
import { sha256 } from '../formats/digest.ts';
import type { Command } from './process.ts';

/** Every engine is larger. A version manager's shim is smaller, or a link to a program of another name. */
const ENGINE_BYTES = 40_000_000;
/** Go puts a digest of the whole program here. */
const HEAD_BYTES = 4096;

/** Tells one build of the engine from any other. Absent if the command would run something that may choose a build. */
export function engineFileId({ program, env, cwd = '.' }: Command): string | undefined {
  try {
    const onPath = (env.PATH ?? '').split(delimiter).map((dir) => resolve(cwd, dir, program));
    const path = realpathSync(onPath.find(isExecutable) ?? '');
    const { size, mtimeMs } = statSync(path);
    if (basename(path) !== program || size < ENGINE_BYTES) return undefined;
    const head = Buffer.alloc(HEAD_BYTES);
    const file = openSync(path, 'r');
    readSync(file, head);
    closeSync(file);
    return sha256(Buffer.concat([head, Buffer.from(`${size} ${mtimeMs}`)]));
  } catch {
    return undefined;
  }
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
