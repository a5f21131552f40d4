import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { sha256 } from '../formats/digest.ts';
import { BACKEND_FILE } from '../engine/binding.ts';
import { isConfiguration } from './declarations.ts';
import { IMPORTS_FILE } from './prepare.ts';

/** The digest of each configuration file, by its path from the root module. */
export type Fingerprint = Record<string, string>;

/** Covers the root module and local modules, which `init` has listed. A plan embeds the code of remote ones. */
export function fingerprint(dir: string): Fingerprint {
  const manifest = join(dir, '.terraform', 'modules', 'modules.json');
  const { Modules = [] } = (existsSync(manifest) ? JSON.parse(readFileSync(manifest, 'utf8')) : {}) as {
    Modules?: { Dir: string }[];
  };
  return digests(dir, ['.', ...Modules.map(({ Dir }) => Dir).filter((path) => !path.startsWith('.terraform/'))]);
}

/** The files that were added, removed or edited since a fingerprint was taken. */
export function changedSince(dir: string, then: Fingerprint): string[] {
  const now = digests(dir, ['.', ...Object.keys(then).map(dirname)]);
  return Object.keys({ ...then, ...now }).filter((path) => then[path] !== now[path]);
}

function digests(dir: string, modules: string[]): Fingerprint {
  const paths = [...new Set(modules)]
    .filter((module) => existsSync(resolve(dir, module)))
    .flatMap((module) =>
      readdirSync(resolve(dir, module), { withFileTypes: true })
        .filter((file) => !file.isDirectory() && isConfiguration(file.name))
        .map(({ name }) => join(module, name)),
    )
    .filter((path) => path !== BACKEND_FILE && path !== IMPORTS_FILE);
  return Object.fromEntries(paths.map((path) => [path, sha256(readFileSync(resolve(dir, path)))]));
}
