import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { basename } from 'node:path';
import { zipSync } from 'fflate';
import { engines, type EngineName } from '../support/tools.ts';

const arch = process.arch === 'arm64' ? 'arm64' : 'amd64';

/** Serves the tests' engines on loopback, laid out as their makers' download sites are. */
export async function serveReleases() {
  const archives = new Map<string, Uint8Array>();
  const server = createServer(({ url = '' }, response) => {
    response.writeHead(archives.has(url) ? 200 : 404).end(archives.get(url));
  });
  await new Promise<void>((done) => server.listen(0, '127.0.0.1', done));

  /** Publishes an engine under a version, and gives the build arguments that install it. */
  function publish(name: EngineName, version: string): Record<string, string> {
    const { engine, binary } = engines[name];
    const file = basename(binary);
    const zip = zipSync(
      {
        [file]: [readFileSync(binary), { os: 3, attrs: 0o100755 * 2 ** 16 }],
        LICENSE: Buffer.from(`Licence of ${file}`),
      },
      { level: 0 },
    );
    archives.set(`/${engine === 'opentofu' ? 'v' : ''}${version}/${file}_${version}_linux_${arch}.zip`, zip);
    const prefix = engine.toUpperCase();
    return {
      [`${prefix}_ORIGIN`]: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
      [`${prefix}_VERSION`]: version,
      [`${prefix}_SHA256_${arch.toUpperCase()}`]: createHash('sha256').update(zip).digest('hex'),
    };
  }

  return { publish, stop: () => void server.close() };
}
