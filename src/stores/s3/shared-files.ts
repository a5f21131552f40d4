import { existsSync, readFileSync } from 'node:fs';
import { externalDataInterceptor, loadSharedConfigFiles } from '@smithy/core/config';
import type { SharedConfigFiles } from '@smithy/types';

/** Reads AWS's shared files. From then on the SDK knows each list by its paths, joined with colons. */
export function readSharedFiles(credentials: string[], configs: string[]): Promise<SharedConfigFiles> {
  return loadSharedConfigFiles({ filepath: asOneFile(credentials), configFilepath: asOneFile(configs) });
}

/** The SDK takes one file of each kind, Terraform several. They are joined in memory, as they hold secrets. */
function asOneFile(paths: string[]): string {
  const name = paths.join(':');
  if (paths.length > 1) {
    const contents = paths.filter((path) => existsSync(path)).map((path) => readFileSync(path, 'utf8'));
    externalDataInterceptor.interceptFile(name, contents.join('\n'));
  }
  return name;
}
