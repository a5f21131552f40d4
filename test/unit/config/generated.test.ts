import { spawnSync } from 'node:child_process';
import { appendFileSync, cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { repoRoot, scratchDir } from '../../support/scratch.ts';

const check = (cwd) =>
  spawnSync(join(repoRoot, 'node_modules/.bin/tsx'), [join(repoRoot, 'scripts/generate.ts'), '--check'], {
    cwd,
    encoding: 'utf8',
  });

it('finds the reference and the JSON Schemas current', () => {
  expect(check(repoRoot)).toMatchObject({ status: 0, stderr: '' });
});

it('names a stale file', () => {
  const copy = scratchDir();
  for (const path of ['docs', 'package.json']) cpSync(join(repoRoot, path), join(copy, path), { recursive: true });
  appendFileSync(join(copy, 'docs/schemas/put.json'), ' ');
  expect(check(copy)).toMatchObject({ status: 1, stderr: 'docs/schemas/put.json is stale. Run `npm run generate`.\n' });
});
