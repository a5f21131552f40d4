import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { delimiter, join, relative } from 'node:path';
import { lockSync } from 'proper-lockfile';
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
  installOnce(installed, () => install(folder, [conda]));
  return installed;
}

export const goProgram = () => findOrInstall('go', { conda: 'go-nocgo', folder: 'go' });

/** Runs `installer` unless `path` is there and whole. Tests run side by side, so only one installs at a time. */
export function installOnce(path: string, installer: () => void): void {
  const unfinished = join(
    toolsDir,
    `unfinished-${Buffer.from(relative(toolsDir, path)).toString('base64url').slice(-200)}`,
  );
  const isWhole = () => existsSync(path) && !existsSync(unfinished);
  mkdirSync(toolsDir, { recursive: true });
  while (!isWhole()) {
    let release;
    try {
      // Installing blocks this process, so the lock is not renewed meanwhile.
      release = lockSync(toolsDir, {
        lockfilePath: join(toolsDir, 'lock'),
        stale: 600_000,
        onCompromised: () => undefined,
      });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ELOCKED') throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
      continue;
    }
    try {
      if (isWhole()) return;
      writeFileSync(unfinished, '');
      installer();
      rmSync(unfinished);
      if (!existsSync(path)) throw new Error(`The installation did not bring ${path}.`);
    } finally {
      release();
    }
  }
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
