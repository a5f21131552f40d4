import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { Program } from './catalog.ts';
import { repoRoot } from './scratch.ts';

export const toolsDir = join(repoRoot, '.tools');

/** Each executable of that name on PATH, and where Debian keeps servers. */
export function onPath(file: string): string[] {
  const postgres = '/usr/lib/postgresql';
  const servers = existsSync(postgres) ? readdirSync(postgres).map((version) => join(postgres, version, 'bin')) : [];
  const dirs = [...(process.env.PATH ?? '').split(delimiter).filter(Boolean), '/usr/sbin', ...servers];
  return dirs.map((dir) => join(dir, file)).filter((path) => existsSync(path));
}

export function findOrInstall(name: string, { file = name, fits, conda, folder }: Program): string {
  const found = onPath(file).find((path) => fits === undefined || (fits && fits.test(versionOf(path))));
  if (found) return found;
  const installed = join(toolsDir, folder, 'bin', file);
  if (!existsSync(installed)) install(folder, [conda]);
  return installed;
}

// With the tests' bare environment, so that a version manager's shim that needs more does not count.
function versionOf(path: string): string {
  const env = { PATH: process.env.PATH, CHECKPOINT_DISABLE: '1' };
  return spawnSync(path, ['--version'], { env, encoding: 'utf8' }).stdout ?? '';
}

export function install(folder: string, packages: string[]): void {
  const prefix = join(toolsDir, folder);
  const verb = existsSync(join(prefix, 'conda-meta')) ? 'install' : 'create';
  const args = [verb, '-y', '-q', '-p', prefix, '--override-channels', '-c', 'conda-forge', ...packages];
  const [installer] = [...onPath('micromamba'), ...onPath('conda')];
  if (!installer) {
    throw new Error(
      `Missing: ${packages.join(', ')}. Install micromamba or conda and run this again, which then runs:\n` +
        `  micromamba ${args.join(' ')}\nA program of that version on PATH does as well.`,
    );
  }
  console.error(`Installing ${packages.join(', ')} into ${prefix}`);
  execFileSync(installer, args, { stdio: ['ignore', 2, 2] });
}
