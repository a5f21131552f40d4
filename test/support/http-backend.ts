import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';

/** A server for Terraform's http backend, with a state at each path and its lock at `<path>/lock`. */
export async function startHttpBackend({ oneStateForAllPaths = false, deletes = true } = {}) {
  const states = new Map<string, string>();
  const locks = new Map<string, string>();

  function answer(method: string, path: string, body: string): [number, string?] {
    if (method === 'GET') return states.has(path) ? [200, states.get(path)] : [404];
    if (method === 'LOCK' && locks.has(path)) return [423, locks.get(path)];
    if (method === 'LOCK') locks.set(path, body);
    else if (method === 'UNLOCK') locks.delete(path);
    else if (method === 'POST') states.set(path, body);
    else if (method === 'DELETE' && deletes) states.delete(path);
    else return [405];
    return [200];
  }

  const server = createServer(async (request, response) => {
    const path = oneStateForAllPaths ? '/' : request.url!.split('?')[0].replace(/\/lock$/, '');
    const [status, body] = answer(request.method!, path, await text(request));
    response.writeHead(status).end(body);
  });
  await new Promise<void>((done) => server.listen(0, '127.0.0.1', done));
  const address = `http://127.0.0.1:${(server.address() as AddressInfo).port}/state/app`;
  return {
    states,
    locks,
    config: { address, lock_address: `${address}/lock`, unlock_address: `${address}/lock` },
    stop: () => void server.close(),
  };
}
