import { execFileSync } from 'node:child_process';
import { onTestFinished } from 'vitest';
import { scratchDir } from './scratch.ts';

/** A file system of 4 MB, which lasts for this test. Needs root. */
export function smallDisk() {
  const dir = scratchDir('disk');
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=4m', 'tmpfs', dir]);
  onTestFinished(() => void execFileSync('umount', ['--lazy', dir]));
  return dir;
}
