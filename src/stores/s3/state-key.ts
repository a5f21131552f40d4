import { posix } from 'node:path';
import type { JsonObject } from '../../formats/json.ts';
import { required, text } from './values.ts';

/** The object in which Terraform's S3 backend keeps an environment's state. */
export function stateKey(config: JsonObject, envName: string): string {
  const key = required(config, 'key');
  // Only Terraform before 1.6 accepts `//` in a key, and its SDK sends it as one slash.
  if (envName === 'default') return key.replace(/\/{2,}/g, '/');
  const prefix = config.workspace_key_prefix === '' ? '' : (text(config.workspace_key_prefix) ?? 'env:');
  return posix.join(prefix, envName, key).replace(/\/$/, '');
}
