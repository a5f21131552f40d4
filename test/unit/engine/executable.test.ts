import { symlinkSync, truncateSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { executableId } from '../../../src/engine/engine.ts';
import { scratchDir } from '../../support/scratch.ts';

function program({ name = 'terraform', head = 'build', size = 50e6, time = 0 } = {}) {
  const path = join(scratchDir('bin', { [name]: head }), name);
  truncateSync(path, size);
  utimesSync(path, time, time);
  return path;
}
function linkTo(target: string) {
  const link = join(scratchDir('link'), 'terraform');
  symlinkSync(target, link);
  return link;
}

test('the same build has the same ID, wherever it lies', () => {
  expect(executableId(program())).toMatch(/^[0-9a-f]{64}$/);
  expect(executableId(linkTo(program({ name: 'terraform-1.5.7' })))).toBe(executableId(program()));
});

test.each([{ head: 'other' }, { size: 50e6 + 1 }, { time: 1 }])('a build with %j has another', (difference) => {
  expect([executableId(program()), undefined]).not.toContain(executableId(program(difference)));
});

test('a shim has none', () => {
  expect(executableId(program({ size: 10e6 }))).toBeUndefined();
  expect(executableId(linkTo(program({ name: 'manager' })))).toBeUndefined();
});
