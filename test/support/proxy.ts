import { createServer, request, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { S3Server } from './backend-config.ts';
import { sharedMinio } from './minio.ts';
import { withoutHeaders } from './resign.ts';
import { until } from './wait.ts';

export interface Seen {
  /** Its place in `proxy.requests`. */
  index: number;
  method: string;
  /** Decoded, without the query: `/bucket/env:/staging/terraform.tfstate`. */
  path: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  userAgent: string;
  /** Sent by Terraform or OpenTofu, not by the resource itself. */
  fromEngine: boolean;
  body: Buffer;
  bytesIn: number;
  /** These two are set once there is a reply. */
  bytesOut: number;
  status?: number;
}

/** What to do with a request; nothing forwards it. `delay` and `hold` come first and combine with the others. */
export interface Action {
  delay?: number;
  hold?: Promise<unknown>;
  /** Answers with an S3 error, and does not forward. */
  status?: number;
  code?: string;
  reset?: boolean;
  hang?: boolean;
  /** MinIO refuses a request that lost a signed header, so a stripped one is signed again. */
  strip?: string[];
  /** Forwards, then holds the reply back. */
  holdReply?: Promise<unknown>;
  /** Forwards, then resets the connection. */
  dropReply?: boolean;
}
export type Rule = (request: Seen) => Action | undefined | false | void | Promise<Action | undefined | false | void>;
export type Proxy = Awaited<ReturnType<typeof startProxy>>;

/** For `hold` and `holdReply`. */
export function gate() {
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  return { released, release };
}

/** A loopback proxy in front of an S3 server. Assign `rule` at any time. */
export async function startProxy(target: S3Server = sharedMinio(), rule: Rule = () => {}) {
  const server = createServer((incoming, response) => void serve(incoming, response).catch(() => response.destroy()));
  server.keepAliveTimeout = 0;
  await new Promise<void>((done) => server.listen(0, '127.0.0.1', done));
  const proxy = {
    endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests: [] as Seen[],
    rule,
    waitFor: (match: (request: Seen) => unknown): Promise<Seen> => until('a request', () => proxy.requests.find(match)),
    async stop() {
      server.closeAllConnections();
      await new Promise((done) => server.close(done));
    },
  };

  async function serve(incoming: IncomingMessage, response: ServerResponse) {
    const seen = describe(incoming, await buffer(incoming), proxy.requests.length);
    proxy.requests.push(seen);
    const action = (await proxy.rule(seen)) || {};
    if (action.delay) await sleep(action.delay);
    await action.hold;
    if (action.hang) return;
    if (action.reset) return void incoming.socket.resetAndDestroy();
    const headers = action.strip ? await withoutHeaders(seen, action.strip, target) : seen.headers;
    const reply = action.status ? s3Error(action.status, action.code) : await forward(incoming, headers, seen.body);
    Object.assign(seen, { status: reply.status, bytesOut: reply.body.length });
    await action.holdReply;
    if (action.dropReply) return void incoming.socket.resetAndDestroy();
    response.writeHead(reply.status, reply.headers).end(reply.body);
  }

  // The Host header stays the proxy's, as it is signed.
  async function forward({ method, url: path }: IncomingMessage, headers: IncomingHttpHeaders, body: Buffer) {
    const reply = await new Promise<IncomingMessage>((resolve, reject) => {
      request(target.endpoint, { method, path, headers, agent: false }, resolve).on('error', reject).end(body);
    });
    const replyHeaders = { ...reply.headers };
    delete replyHeaders.connection;
    return { status: reply.statusCode!, headers: replyHeaders, body: await buffer(reply) };
  }

  return proxy;
}

function describe({ method = '', url = '', headers }: IncomingMessage, body: Buffer, index: number): Seen {
  const [rawPath = '', query] = url.split('?');
  const userAgent = headers['user-agent'] ?? '';
  return {
    index,
    method,
    path: decodeURIComponent(rawPath),
    query: new URLSearchParams(query),
    headers,
    userAgent,
    fromEngine: userAgent.includes('aws-sdk-go'),
    body,
    bytesIn: body.length,
    bytesOut: 0,
  };
}

const codes: Record<number, string> = {
  403: 'AccessDenied',
  404: 'NoSuchKey',
  409: 'ConditionalRequestConflict',
  412: 'PreconditionFailed',
  501: 'NotImplemented',
  503: 'SlowDown',
};

function s3Error(status: number, code = codes[status] ?? 'InternalError') {
  const body = Buffer.from(`<Error><Code>${code}</Code><Message>Injected by the test proxy</Message></Error>`);
  return { status, headers: { 'content-type': 'application/xml' }, body };
}
