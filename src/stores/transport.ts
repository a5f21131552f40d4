import { createHash } from 'node:crypto';
import http from 'node:http';
import https from 'node:https';
import { stringify } from 'node:querystring';
import type { Readable } from 'node:stream';
import pRetry from 'p-retry';
import { Failure } from '../failure.ts';
import { tooLarge } from '../limits.ts';
import type { Network } from './network.ts';

// HTTP for the object stores: sending a request, reading its body, and trying both again.

/** In the shape that the AWS SDK hands over. `path` is already escaped, and `query` is not. */
export interface HttpRequest {
  method: string;
  protocol: string;
  hostname: string;
  port?: number;
  path: string;
  query?: Record<string, string | string[] | null>;
  headers: Record<string, string>;
  body?: Buffer | string;
}

export interface HttpResponse {
  statusCode: number;
  headers: Record<string, string>;
  body: Readable;
}

/** How long a connection may make no progress. A transfer as a whole has no limit. */
const IDLE_MS = 10_000;
const CHUNK_BYTES = 64 * 1024;
/** A hang is slow to detect, so it gets fewer tries than other faults. */
const MOST_HANGS = 3;
const PASSING_CODES = /^(E(CONN\w+|PIPE|TIMEDOUT|AI_AGAIN|HOSTUNREACH|NET\w+)|ERR_STREAM_PREMATURE_CLOSE|HPE_\w+)$/;

/** A request that got no complete answer. `code` is Node's; `route` names the host, and the proxy if any. */
export class NetworkError extends Error {
  constructor(
    message: string,
    readonly code: string | undefined,
    readonly route: string,
  ) {
    super(message);
  }

  get isUntrusted(): boolean {
    return /CERT|UNABLE_TO_VERIFY/.test(this.code ?? '');
  }
}

/** Percent-encoding of all but the unreserved characters, as signatures have it. */
export function escape(text: string): string {
  return encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}

/** The path with its query. */
export function target({ path, query }: Pick<HttpRequest, 'path' | 'query'>): string {
  const search = stringify(query, '&', '=', { encodeURIComponent: escape });
  return search ? `${path}?${search}` : path;
}

/** Carries every request. The SDKs' own cannot tell a slow transfer from a stalled one, nor pick a proxy by host. */
export class Transport {
  constructor(
    private readonly network: Network,
    private readonly idleMs = IDLE_MS,
  ) {}

  /** One attempt. Any status is an answer, and the caller must read or destroy its body. */
  async send(url: URL, method: string, headers: HttpRequest['headers'], body?: Buffer | string): Promise<HttpResponse> {
    const { protocol, hostname, port, pathname, search } = url;
    const request = { method, protocol, hostname, port: Number(port), path: pathname + search, headers, body };
    return (await this.handle(request)).response;
  }

  /** `send`, as the AWS SDK calls it. */
  async handle(request: HttpRequest): Promise<{ response: HttpResponse }> {
    const origin = new URL(`${request.protocol}//${request.hostname}${request.port ? `:${request.port}` : ''}`);
    const proxy = this.network.proxyFor(origin);
    const route = proxy ? `${origin.origin} through the proxy ${proxy.host}` : origin.origin;
    const abandon = proxy && new AbortController();
    const outgoing = (origin.protocol === 'https:' ? https : http).request(origin, {
      method: request.method,
      path: target(request),
      headers: request.headers,
      agent: await this.network.agentFor(origin, abandon?.signal),
    });
    try {
      const body = await this.exchange(outgoing, request.body, route);
      const headers = Object.fromEntries(Object.entries(body.headers).map(([name, value]) => [name, String(value)]));
      return { response: { statusCode: body.statusCode ?? 0, headers, body } };
    } catch (error) {
      outgoing.destroy();
      abandon?.abort();
      throw error;
    }
  }

  private exchange(
    outgoing: http.ClientRequest,
    content: Buffer | string | undefined,
    route: string,
  ): Promise<http.IncomingMessage> {
    const body = typeof content === 'string' ? Buffer.from(content) : (content ?? Buffer.alloc(0));
    const silence = (): Error => new NetworkError(`no progress for ${this.idleMs / 1000} s`, 'ETIMEDOUT', route);
    return new Promise((resolve, reject) => {
      // Up to 4 MB that count as sent can still lie in the kernel's buffer, so a large body gets up to twice as long.
      const watchdog = setTimeout(() => reject(silence()), this.idleMs * (1 + Math.min(body.length / 4e6, 1)));
      outgoing.on('error', (error: NodeJS.ErrnoException) => {
        clearTimeout(watchdog);
        reject(new NetworkError(error.message.trim() || String(error.code), error.code, route));
      });
      outgoing.on('response', (incoming) => {
        clearTimeout(watchdog);
        incoming.setTimeout(this.idleMs, () => incoming.destroy(silence()));
        // A store may refuse an upload before it has read it all.
        incoming.on('end', () => outgoing.writableEnded || outgoing.destroy());
        resolve(incoming);
      });
      const sendFrom = (start: number): void => {
        const end = start + CHUNK_BYTES;
        if (end >= body.length) outgoing.end(body.subarray(start));
        else {
          outgoing.write(body.subarray(start, end), (error) => {
            if (error) return;
            watchdog.refresh();
            sendFrom(end);
          });
        }
      };
      sendFrom(0);
    });
  }
}

/** Whether a connection failed in a way that the next one may not. */
export function isNetworkFault(error: unknown): boolean {
  return PASSING_CODES.test((error as NodeJS.ErrnoException).code ?? '');
}

export function isPassingStatus(status: number): boolean {
  return (status >= 500 && status !== 501) || status === 408 || status === 429;
}

/** Runs a whole request, body included, again after a network fault or one that `mayPass`. Throws the last error. */
export function withRetries<T>(
  retries: number,
  attempt: () => Promise<T>,
  mayPass: (error: unknown) => boolean,
): Promise<T> {
  let hangs = 0;
  return pRetry(attempt, {
    retries,
    // Five retries span more than the second that GCS and R2 want between two writes to one object.
    minTimeout: 50,
    maxTimeout: 5000,
    randomize: true,
    shouldRetry({ error }) {
      if (error instanceof Failure) return false;
      if ((error as NodeJS.ErrnoException).code === 'ETIMEDOUT') return ++hangs < MOST_HANGS;
      return isNetworkFault(error) || mayPass(error);
    },
  });
}

/** A body that is yet to be read. Node fails one that is shorter than announced, so no reader returns a torn object. */
export type Download = Pick<HttpResponse, 'headers' | 'body'>;

/** Refuses a body above `limit` bytes, if possible without downloading it. `url` names it in the message. */
export async function readWhole(download: Download, limit: number, url: string): Promise<Buffer> {
  if ((lengthOf(download) ?? 0) <= limit) {
    const { body, seen } = await collect(download, limit, true);
    if (seen <= limit) return body;
  }
  download.body.destroy();
  throw tooLarge(url, limit, 'Check that it is the object you mean, and make it smaller.');
}

/** The first `bytes` of the answer to a request with `Range`, and the size of the whole object. */
export async function readStart(download: Download, bytes: number): Promise<{ body: Buffer; size: number }> {
  // A store that ignores `Range` sends the whole object. If it gives no length either, the bytes must be counted.
  const total = /\/(\d+)$/.exec(download.headers['content-range'] ?? '')?.[1];
  const size = total === undefined ? lengthOf(download) : Number(total);
  const { body, seen } = await collect(download, bytes, size !== undefined);
  return { body, size: size ?? seen };
}

export async function readDigest({ body }: Download): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of body) hash.update(chunk as Buffer);
  return hash.digest('hex');
}

/** Keeps the first `most` bytes. With a known length they go into one buffer, which halves the peak of memory. */
async function collect(download: Download, most: number, stopBeyond: boolean): Promise<{ body: Buffer; seen: number }> {
  const length = lengthOf(download);
  const whole = length === undefined ? undefined : Buffer.alloc(Math.min(length, most));
  const chunks: Buffer[] = [];
  let seen = 0;
  for await (const chunk of download.body as AsyncIterable<Buffer>) {
    if (seen < most) {
      if (whole) chunk.copy(whole, seen);
      else chunks.push(chunk);
    }
    seen += chunk.length;
    if (seen > most && stopBeyond) break;
  }
  return { body: whole ?? Buffer.concat(chunks, Math.min(seen, most)), seen };
}

function lengthOf({ headers }: Download): number | undefined {
  const length = headers['content-length'];
  return length === undefined ? undefined : Number(length);
}
