import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Failure, messageOf } from '../../failure.ts';
import type { Environment } from './environment.ts';

/**
 * The certificate authorities that Terraform trusts: the bundle alone if there is one, else the system's, where
 * Concourse mounts the worker's own. `undefined` leaves Node's built-in list.
 */
export function authorities(bundle: string | undefined, env: Environment): Buffer[] | undefined {
  if (bundle !== undefined) return [readBundle(env.expand(bundle))];
  const file = env.get('SSL_CERT_FILE') ?? '/etc/ssl/certs/ca-certificates.crt';
  const folders = env.get('SSL_CERT_DIR')?.split(':');
  // Links in the system's folder repeat its bundle, and would triple the cost of loading it.
  const followLinks = folders !== undefined || !existsSync('/etc/ssl/certs/ca-certificates.crt');
  const inFolders = (folders ?? ['/etc/ssl/certs'])
    .filter((folder) => existsSync(folder))
    .flatMap((folder) =>
      readdirSync(folder, { withFileTypes: true })
        .filter((entry) => followLinks || entry.isFile())
        .map((entry) => join(folder, entry.name)),
    );
  const found = [...new Set([file, ...inFolders])].flatMap(readIfPossible);
  return found.length > 0 ? found : undefined;
}

function readBundle(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    const reason = messageOf(error).split(',')[0] ?? '';
    throw new Failure(
      `The file that backend_config.custom_ca_bundle or AWS_CA_BUNDLE names cannot be read (${reason}). ` +
        'Give the absolute path of a PEM file in the image: check and get have no inputs.',
    );
  }
}

/** Like Go, pass over whatever in these places is not a readable file. */
function readIfPossible(path: string): Buffer[] {
  try {
    return statSync(path).isFile() ? [readFileSync(path)] : [];
  } catch {
    return [];
  }
}
