import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { connect, type AddressInfo, type Socket } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { CreateBucketCommand, S3Client } from '@aws-sdk/client-s3';
import { onTestFinished } from 'vitest';
import { run, startProcess } from './process.ts';
import { scratchDir } from './scratch.ts';
import { tool } from './tools.ts';
import { freePort, until } from './wait.ts';

/** Go sends no request for a loopback address through a proxy, so proxied tests name a host that only the proxy knows. */
export const proxiedHost = 'store.invalid';

/** An HTTP server on loopback that lasts for the current test. */
export async function serve(listener: http.RequestListener) {
  const server = http.createServer(listener);
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket));
  await new Promise<void>((done) => server.listen(0, '127.0.0.1', done));
  onTestFinished(() => {
    sockets.forEach((socket) => socket.destroy());
    server.close();
  });
  return { server, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

/** A forward proxy that leads every request and tunnel to one loopback server. */
export async function forwardProxy(target: string) {
  const seen: http.IncomingMessage[] = [];
  const { server, url } = await serve((incoming, response) => {
    seen.push(incoming);
    const { method, headers } = incoming;
    const path = incoming.url!.replace(/^http:\/\/[^/]+/, '');
    const outgoing = http.request(target, { method, path, headers, agent: false }, (reply) => {
      reply.pipe(response.writeHead(reply.statusCode!, reply.headers));
    });
    incoming.pipe(outgoing.on('error', () => response.destroy()));
  });
  server.on('connect', (incoming, socket) => {
    seen.push(incoming);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connect(Number(new URL(target).port), '127.0.0.1'), socket, () => {});
  });
  return { url, seen };
}

export type TlsMinio = Awaited<ReturnType<typeof startTlsMinio>>;

/** MinIO takes customer keys only over TLS of its own. Its certificate is self-signed, and it has the bucket `state`. */
export async function startTlsMinio() {
  const home = scratchDir('tls');
  const ca = join(home, 'public.crt');
  const env = { PATH: process.env.PATH, HOME: home };
  const request = 'req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -keyout private.key -out public.crt';
  const names = `subjectAltName=IP:127.0.0.1,DNS:${proxiedHost}`;
  await run(tool('openssl'), [...request.split(' '), '-addext', names], { cwd: home, env });

  const address = `127.0.0.1:${await freePort()}`;
  const server = { endpoint: `https://${address}`, accessKey: 'tls-root', secretKey: 'tls-root-secret' };
  const args = ['server', '--quiet', '--certs-dir', home, '--address', address, join(home, 'data')];
  const keys = { MINIO_ROOT_USER: server.accessKey, MINIO_ROOT_PASSWORD: server.secretKey };
  const minio = startProcess(tool('minio'), args, {
    env: { ...env, ...keys, MINIO_BROWSER: 'off', MINIO_UPDATE: 'off' },
  });
  process.on('exit', () => minio.kill('SIGKILL'));
  const client = new S3Client({
    endpoint: server.endpoint,
    region: 'us-east-1',
    forcePathStyle: true,
    credentials: { accessKeyId: server.accessKey, secretAccessKey: server.secretKey },
    requestHandler: { httpsAgent: new https.Agent({ ca: readFileSync(ca) }) },
  });
  await until('MinIO with TLS', () => {
    if (minio.process.exitCode !== null) throw new Error(`MinIO did not start:\n${minio.log()}`);
    return client.send(new CreateBucketCommand({ Bucket: 'state' })).catch(() => undefined);
  });
  const stop = async () => {
    minio.kill('SIGKILL');
    await minio.done;
  };
  return { ...server, ca, client, bucket: 'state', stop };
}
