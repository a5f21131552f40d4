import { mkdirSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { onExit, privateDir } from '../on-exit.ts';
import { BACKEND_FILE, backendBlock, backendCache, type Binding } from '../engine/binding.ts';
import type { Inputs } from './inputs.ts';
import { place, restoreOnExit } from './place.ts';

export const LOCK_FILE = '.terraform.lock.hcl';
export const IMPORTS_FILE = 'zzz_concourse_imports.tf';

export function placeOverrides({ overrides }: Inputs): void {
  for (const { from, to } of overrides) place(to, readFileSync(from), statSync(from).mode);
}

/**
 * Readies the configuration's own directory for `init`. Terraform runs in place, with its data in `.terraform`,
 * because `path.module` and relative paths end up in states and plans.
 */
export function prepareDirectory(dir: string, binding: Binding): void {
  const clear = (): void => rmSync(join(dir, '.terraform'), { recursive: true, force: true });
  clear();
  onExit(clear);
  mkdirSync(join(dir, '.terraform'));
  // init saves the backend's credentials here. Through a link, not even a kill leaves them among the inputs.
  symlinkSync(join(privateDir(), 'backend.tfstate'), backendCache(dir));
  restoreOnExit(join(dir, LOCK_FILE));
  place(join(dir, BACKEND_FILE), backendBlock(binding));
}
