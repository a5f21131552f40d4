// The far end of stand-in/step: runs the runner's stand-ins for git, time and so on for a real Concourse's containers.
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import * as tar from 'tar';
import type { ResourceType } from '../support/pipeline/resource-type.ts';
import { scratchDir, writeFiles } from '../support/scratch.ts';

export async function serveStandIns(types: Record<string, ResourceType>, host: string) {
  async function answer(message: IncomingMessage, response: ServerResponse): Promise<void> {
    const [, name, step] = message.url!.split('/');
    const type = types[name!]!;
    const request = JSON.parse(Buffer.from(String(message.headers.request), 'base64').toString());
    request.version ??= undefined;
    const [inputs, cwd] = [scratchDir('inputs'), scratchDir('answer')];
    await pipeline(message, tar.extract({ cwd: inputs }));
    const dir = join(cwd, 'files');
    mkdirSync(dir);

    let reply: unknown;
    if (step === 'check') reply = await type.check(request);
    if (step === 'in') reply = { version: request.version, ...(await type.get(request, { dir })) };
    if (step === 'out') reply = await type.put(request, { dir: inputs });
    writeFiles(cwd, { reply: JSON.stringify(reply) });
    await pipeline(tar.create({ cwd, portable: true }, ['reply', 'files']), response);
  }

  const server = createServer((message, response) => {
    answer(message, response).catch((error) => {
      console.error(error);
      response.destroy();
    });
  });
  await once(server.listen(0, host), 'listening');
  return {
    urlOf: (type: string) => `http://${host}:${(server.address() as AddressInfo).port}/${type}`,
    stop: () => void server.close(),
  };
}
