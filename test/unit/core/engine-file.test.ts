import { chmodSync, symlinkSync, truncateSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { engineFileId } from '../../../src/engine/engine-file.ts';
import { scratchDir } from '../../support/scratch.ts';

/** A folder with one program in it. */
function folder({ name = 'terraform', head = 'build', size = 50e6, time = 0, mode = 0o755 } = {}) {
  const path = join(scratchDir('bin', { [name]: head }), name);
  truncateSync(path, size);
  chmodSync(path, mode);
  utimesSync(path, time, time);
  return join(path, '..');
}
function linkTo(target: string) {
  const dir = scratchDir('link');
  symlinkSync(target, join(dir, 'terraform'));
  return dir;
}
const id = (...path: string[]) => engineFileId({ program: 'terraform', args: [], env: { PATH: path.join(':') } });

test('the same build has the same ID, wherever it lies', () => {
  expect(id(folder())).toMatch(/^[0-9a-f]{64}$/);
  expect(id(folder())).toBe(id(linkTo(join(folder(), 'terraform'))));
});

test.each([{ head: 'other' }, { size: 50e6 + 1 }, { time: 1 }])('a build with %j has another', (difference) => {
  expect([id(folder()), undefined]).not.toContain(id(folder(difference)));
});

test('the ID is that of the program that would run', () => {
  const other = (mode: number) => folder({ head: 'other', mode });
  expect(id(scratchDir('empty'), other(0o644), folder(), other(0o755))).toBe(id(folder()));
});

test('a shim has none, and neither has a missing program', () => {
  expect(id(folder({ size: 10e6 }), folder())).toBeUndefined();
  expect(id(linkTo(join(folder({ name: 'manager' }), 'manager')))).toBeUndefined();
  expect(id(scratchDir('empty'))).toBeUndefined();
});
