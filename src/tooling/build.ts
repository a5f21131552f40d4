import { mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { messageOf } from '../failure.ts';
import { bundle, bundleLauncher } from './bundle.ts';
import { warmedCache } from './code-cache.ts';
import { thirdPartyLicenses } from './licenses.ts';

const STEPS = ['check', 'in', 'out'];

mkdirSync('dist', { recursive: true });
const work = mkdtempSync(resolve('dist/.build-'));
const staged = join(work, 'dist');
const scratch = (): string => mkdtempSync(join(work, 'scratch-'));
try {
  await bundleLauncher(staged);
  const contents = await Promise.all([...STEPS, 'terraform-resource'].map((name) => bundle(name, staged, scratch())));
  writeFileSync(join(staged, 'THIRD-PARTY-LICENSES.txt'), thirdPartyLicenses(contents));
  await Promise.all(STEPS.map(warm));
  // A step that starts meanwhile loads whole files, and ignores a cache that is not its bundle's.
  for (const file of readdirSync(staged)) renameSync(join(staged, file), join('dist', file));
} finally {
  rmSync(work, { recursive: true, force: true });
}

async function warm(step: string): Promise<void> {
  try {
    writeFileSync(join(staged, `${step}.cache`), await warmedCache(step, staged, scratch()));
  } catch (error) {
    console.warn(`${step} gets no code cache, so it will start more slowly. ${messageOf(error)}`);
  }
}
