import { cpSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { run } from '../support/process.ts';
import { repoRoot, scratchDir } from '../support/scratch.ts';
import { startStep } from '../support/step.ts';

const REFUSAL = 'The request is not a JSON object';

function copyOfBuild() {
  const root = scratchDir('build');
  cpSync(join(repoRoot, 'bin'), join(root, 'bin'), { recursive: true });
  for (const file of ['launch.cjs', 'check.cjs', 'check.cache']) {
    cpSync(join(repoRoot, 'dist', file), join(root, 'dist', file));
  }
  return { root, bundle: join(root, 'dist/check.cjs'), cache: join(root, 'dist/check.cache') };
}

/** Whether V8 took a step's code from its cache, after `first` has run in the same process. */
async function isCached(root: string, name: string, first = '', flags: string[] = []): Promise<boolean> {
  const script = `${first}; console.log(require('./dist/launch.cjs').launch('${name}').cached); process.exit()`;
  return JSON.parse((await run(process.execPath, [...flags, '-e', script], { cwd: root, env: {} })).stdout);
}

/** What check says to a request that it refuses in code which the cache holds. */
async function answer(root: string, env = {}): Promise<string> {
  return (await startStep('check', '[]', { binDir: join(root, 'bin'), env }).done).log;
}

const edit = (path: string, change: (content: Buffer) => Buffer) => writeFileSync(path, change(readFileSync(path)));

test.for(['check', 'in', 'out'])('%s starts from its cache', async (name) => {
  expect(await isCached(repoRoot, name)).toBe(true);
});

test('the cache serves in another folder', async () => {
  const { root } = copyOfBuild();
  expect(await isCached(root, 'check')).toBe(true);
  expect(await answer(root)).toContain(REFUSAL);
});

test.for<[string, (cache: string) => void]>([
  ['missing', (cache) => rmSync(cache)],
  ['unreadable', (cache) => (rmSync(cache), mkdirSync(cache))],
  ['empty', (cache) => writeFileSync(cache, '')],
  ['cut short', (cache) => edit(cache, (code) => code.subarray(0, code.length >> 1))],
  ['damaged within', (cache) => edit(cache, (code) => code.fill(0xff, 5000, 6000))],
  ["another step's", (cache) => cpSync(join(repoRoot, 'dist/in.cache'), cache)],
])('check runs without a cache that is %s', async ([, spoil]) => {
  const { root, cache } = copyOfBuild();
  spoil(cache);
  expect(await isCached(root, 'check')).toBe(false);
  expect(await answer(root)).toContain(REFUSAL);
});

test('another bundle of the same length runs its own code, not the cache', async () => {
  const { root, bundle } = copyOfBuild();
  const changed = REFUSAL.toUpperCase();
  edit(bundle, (code) => Buffer.from(code.toString().replace(REFUSAL, changed)));
  expect(await answer(root)).toContain(changed);
});

test.for(['version', 'arch'])('a Node of another %s leaves the cache alone', async (key) => {
  expect(await isCached(repoRoot, 'check', `Object.defineProperty(process, '${key}', { value: 'other' })`)).toBe(false);
});

test('check runs when V8 itself rejects the cache', async () => {
  const flag = '--jitless';
  expect(await isCached(repoRoot, 'check', '', [flag])).toBe(false);
  expect(await answer(repoRoot, { NODE_OPTIONS: flag })).toContain(REFUSAL);
});

test('the build gives the licences of what it bundles, and of no tool', () => {
  const notices = readFileSync(join(repoRoot, 'dist/THIRD-PARTY-LICENSES.txt'), 'utf8');
  expect(notices).toMatch(/^@aws-sdk\/client-s3 \S+ \(Apache-2\.0\)\n\nApache License/m);
  expect(notices).toMatch(/^zod \S+ \(MIT\)\n\nMIT License/m);
  expect(notices).not.toMatch(/^(esbuild|vitest) /m);
});
