import {
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname } from 'node:path';
import { onExit } from '../on-exit.ts';

/** Whatever happens to this file among the inputs, it is as it was when the step ends. */
export function restoreOnExit(path: string): void {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  const link = stats?.isSymbolicLink() ? readlinkSync(path) : undefined;
  const content = stats?.isFile() ? readFileSync(path) : undefined;
  onExit(() => {
    rmSync(path, { force: true });
    if (link) symlinkSync(link, path);
    else if (content && existsSync(dirname(path))) writeFileSync(path, content, { mode: stats?.mode });
  });
}

/** Puts a file among the inputs for the time of this step. It never writes through a link. */
export function place(path: string, content: Buffer | string, mode = 0o644): void {
  restoreOnExit(path);
  mkdirSync(dirname(path), { recursive: true });
  rmSync(path, { force: true });
  writeFileSync(path, content, { mode });
}
