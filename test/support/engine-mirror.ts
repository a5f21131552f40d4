import { createHash } from 'node:crypto';
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { zipSync } from 'fflate';
import { createMessage, generateKey, type PrivateKey, sign } from 'openpgp';
import { repoRoot, scratchDir } from './scratch.ts';

export const platform = `${process.platform}_${process.arch === 'x64' ? 'amd64' : process.arch}`;

export const makersKey = (engine: string) => readFileSync(join(repoRoot, `src/engine/keys/${engine}.asc`), 'utf8');

export const newKey = async () =>
  (await generateKey({ type: 'ecc', userIDs: [{ name: 'Test releases' }], format: 'object' })).privateKey;

/** A copy of the built executables that trusts this key in place of the makers'. The product has no switch for that. */
export function trusting(key: PrivateKey): string {
  const dir = scratchDir('trusting');
  for (const name of ['bin', 'dist', 'package.json'])
    cpSync(join(repoRoot, name), join(dir, name), { recursive: true });
  for (const name of readdirSync(join(dir, 'dist')).filter((name) => name.endsWith('.js'))) {
    const file = join(dir, 'dist', name);
    const swap = (code: string, makers: string) => code.replace(makers, key.toPublic().armor());
    writeFileSync(file, ['terraform', 'opentofu'].map(makersKey).reduce(swap, readFileSync(file, 'utf8')));
  }
  return join(dir, 'bin');
}

/** A site on loopback, laid out like HashiCorp's under /terraform, and like OpenTofu's at its root. */
export async function startMirror(key: PrivateKey) {
  const files = new Map<string, Uint8Array | string>();
  const requests: { url: string; authorization?: string }[] = [];
  /** Statuses to answer with first. */
  const outages: number[] = [];
  const server = createServer(({ url = '', headers: { authorization } }, response) => {
    requests.push({ url, authorization });
    response.statusCode = outages.shift() ?? (files.has(url) ? 200 : 404);
    response.end(files.get(url));
  });
  await new Promise<void>((done) => server.listen(0, '127.0.0.1', done));
  const versions = { terraform: [] as string[], tofu: [] as string[] };

  /** Gives the paths of the release's files. */
  async function publish(name: 'terraform' | 'tofu', version: string, executable: Uint8Array, signer = key) {
    const prefix = `${name}_${version}`;
    const folder = name === 'tofu' ? `/v${version}` : `/terraform/${version}`;
    const zip = zipSync(
      { [name]: [executable, { os: 3, attrs: 0o100755 * 2 ** 16 }], LICENSE: Buffer.from(`Licence of ${name}`) },
      { level: executable.length < 1e6 ? 6 : 0 },
    );
    const sum = createHash('sha256').update(zip).digest('hex');
    const sums = Buffer.from(`${'0'.repeat(64)}  ${prefix}_plan9_386.zip\n${sum}  ${prefix}_${platform}.zip\n`);
    const message = await createMessage({ binary: sums });
    const paths = {
      archive: `${folder}/${prefix}_${platform}.zip`,
      sums: `${folder}/${prefix}_SHA256SUMS`,
      signature: `${folder}/${prefix}_SHA256SUMS${name === 'tofu' ? '.gpgsig' : '.sig'}`,
    };
    files.set(paths.archive, zip).set(paths.sums, sums);
    files.set(paths.signature, await sign({ message, signingKeys: signer, detached: true, format: 'binary' }));
    versions[name].push(version);
    const entries = versions.terraform.map((each) => [each, { version: each }]);
    files.set('/terraform/index.json', JSON.stringify({ name: 'terraform', versions: Object.fromEntries(entries) }));
    files.set('/api.json', JSON.stringify({ versions: versions.tofu.map((id) => ({ id })) }));
    return { ...paths, sum };
  }

  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, files, requests, outages, publish, stop: () => void server.close() };
}
