import { cpSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { run } from '../support/process.ts';
import { repoRoot, scratchDir } from '../support/scratch.ts';
import { startStep } from '../support/step.ts';

const REFUSAL = 'The request is not a JSON object';

function copyOfBuild() {
  const root = scratchDir('build');
  for (const path of ['bin', 'dist/launch.cjs', 'dist/check']) {
    cpSync(join(repoRoot, path), join(root, path), { recursive: true });
  }
  const chunks = readdirSync(join(root, 'dist/check')).map((file) => join(root, 'dist/check', file));
  const bundle = chunks.find((path) => path.endsWith('.js') && readFileSync(path).includes(REFUSAL))!;
  return { root, bundle, cache: `${bundle}.cache` };
}

/** Whether V8 took all the code of a step's start from its caches, after `first` has run in the same process. */
async function isCached(root: string, name: string, first = '', flags: string[] = []): Promise<boolean> {
  const script = `${first}; console.log(require('./dist/launch.cjs').launch('${name}').uncached().length); process.exit()`;
  return (await run(process.execPath, [...flags, '-e', script], { cwd: root, env: {} })).stdout.trim() === '0';
}

/** What check says to a request that it refuses in code which the cache holds. */
async function answer(root: string, env = {}): Promise<string> {
  return (await startStep('check', '[]', { binDir: join(root, 'bin'), env }).done).log;
}

const edit = (path: string, change: (content: Buffer) => Buffer) => writeFileSync(path, change(readFileSync(path)));

test.for(['check', 'in', 'out'])('%s starts from its cache', async (name) => {
  expect(await isCached(repoRoot, name)).toBe(true);
});

test.for(['check', 'in', 'out'])('%s has a cache for the SDK too, which only some set-ups load', (name) => {
  const files = readdirSync(join(repoRoot, 'dist', name));
  for (const chunk of ['sdk-client', 'credential-providers']) {
    expect(files).toContainEqual(expect.stringMatching(new RegExp(`^${chunk}-.*\\.cache$`)));
  }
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
  ['damaged within', (cache) => edit(cache, (code) => code.fill(0xff, 1000, 2000))],
  ["another step's", (cache) => cpSync(join(repoRoot, 'dist/in/main.js.cache'), cache)],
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
