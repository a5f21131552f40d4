import { readdirSync, statSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import type { Version } from '../concourse/version.ts';
import type { PutSettings } from '../config/settings.ts';
import { Failure } from '../failure.ts';
import { commitOf } from './commit.ts';
import { type Declarations, isConfiguration, readDeclarations } from './declarations.ts';
import { readImports } from './imports.ts';
import type { InputFile } from './map-file.ts';
import type { VariableLayer } from './variable-layer.ts';
import { readVariables } from './variables.ts';
import { readVersion } from './version-file.ts';

/** What a put reads from its inputs, all checked before anything changes. */
export interface Inputs {
  root: string;
  dir: string;
  /** Of the git repository that holds the configuration. */
  commit: string | undefined;
  declarations: Declarations;
  variables: VariableLayer[];
  imports: Map<string, string>;
  overrides: { from: string; to: string }[];
  /** From `plan_version_file`. */
  planVersion: Version | undefined;
}

export function readInputs(settings: PutSettings, root: string): Inputs {
  const files = (key: string, paths: string[]): InputFile[] => paths.map((path) => findInput(root, key, path, 'file'));
  const dir = findInput(root, 'terraform_source', settings.terraformSource, 'directory').path;
  // An empty directory would plan the deletion of everything.
  if (!readdirSync(dir).some(isConfiguration)) {
    throw new Failure(
      `terraform_source: ${settings.terraformSource} holds no .tf file. Name the directory of the root module.`,
    );
  }
  if (settings.pluginDir) findInput(dir, 'plugin_dir', settings.pluginDir, 'directory');

  const overrides = [
    ...files('override_files', settings.overrideFiles).map(({ path }) => ({ from: path, into: dir })),
    ...settings.moduleOverrideFiles.map(({ src, dst }) => ({
      from: findInput(root, 'module_override_files.src', src, 'file').path,
      into: findInput(root, 'module_override_files.dst', dst, 'directory').path,
    })),
  ];
  const versionFile = settings.operation.kind === 'applySaved' ? settings.operation.versionFile : undefined;
  return {
    planVersion: versionFile ? readVersion(findInput(root, 'plan_version_file', versionFile, 'file')) : undefined,
    root: resolve(root),
    dir,
    commit: commitOf(dir, resolve(root)),
    declarations: readDeclarations(dir),
    variables: readVariables(settings.vars, files('var_files', settings.varFiles)),
    imports: readImports(files('import_files', settings.importFiles)),
    overrides: overrides.map(({ from, into }) => ({ from, to: join(into, basename(from)) })),
  };
}

export function findInput(root: string, key: string, written: string, kind: 'file' | 'directory'): InputFile {
  const path = resolve(root, written);
  const label = `${key}: ${written}`;
  const found = kindOf(path);
  if (found === kind) return { path, label };
  if (found) throw new Failure(`${label} is a ${found}. Name a ${kind}.`);
  const present = kindOf(root) === 'directory' ? readdirSync(root).slice(0, 20).join(', ') : '';
  throw new Failure(
    `${label} does not exist (beside it: ${present || 'nothing'}). Check the path. Concourse gives a put only the ` +
      'inputs that its params name; for a path in source or behind a ((var)), list the input under inputs: on the put.',
  );
}

function kindOf(path: string): 'file' | 'directory' | undefined {
  try {
    return statSync(path).isDirectory() ? 'directory' : 'file';
  } catch {
    return undefined;
  }
}
