import { mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { messageOf } from '../src/failure.ts';
import { bundle, bundleLauncher } from './bundle.ts';
import { warmCaches } from './code-cache.ts';
import { thirdPartyLicenses } from './licenses.ts';

const STEPS = ['check', 'in', 'out'];

mkdirSync('dist', { recursive: true });
const work = mkdtempSync(resolve('dist/.build-'));
const staged = join(work, 'dist');
try {
  await bundleLauncher(staged);
  const contents = await Promise.all([...STEPS, 'terraform-resource'].map((name) => bundle(name, staged)));
  writeFileSync(join(staged, 'THIRD-PARTY-LICENSES.txt'), thirdPartyLicenses(contents));
  await Promise.all(STEPS.map(warm));
  // A build that fails leaves the last one in place.
  for (const old of readdirSync('dist')) if (!old.startsWith('.')) rmSync(join('dist', old), { recursive: true });
  for (const file of readdirSync(staged)) renameSync(join(staged, file), join('dist', file));
} finally {
  rmSync(work, { recursive: true, force: true });
}

async function warm(step: string): Promise<void> {
  try {
    await warmCaches(step, staged, mkdtempSync(join(work, 'scratch-')));
  } catch (error) {
    console.warn(`${step} gets no code cache, so it will start more slowly. ${messageOf(error)}`);
  }
}
