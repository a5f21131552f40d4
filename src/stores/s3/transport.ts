import http from 'node:http';
import https from 'node:https';
import { stringify } from 'node:querystring';
import { createSecureContext, type ConnectionOptions } from 'node:tls';
import type { HttpRequest } from '@smithy/types';
import { StoreClock } from '../object-store.ts';
import { proxyFor, type Proxies } from './proxy.ts';

export interface Network {
  proxies: Proxies;
  insecure: boolean;
  authorities(): Buffer[] | undefined;
}

export interface Answer {
  statusCode: number;
  headers: Record<string, string>;
  body: http.IncomingMessage | Buffer;
}

/** How long a connection may make no progress. A transfer as a whole has no limit. */
const idleLimitMs = 10_000;
const chunkBytes = 64 * 1024;
/** A connection that lay unused through an apply may have been dropped silently, so none is kept for long. */
const pooling = { keepAlive: true, timeout: 4000, maxSockets: Infinity };

/** A request that got no complete answer. `code` is Node's; `route` names the host, and the proxy if any. */
export class NetworkError extends Error {
  constructor(
    message: string,
    readonly code: string | undefined,
    readonly route: string,
  ) {
    super(message);
  }
}

/** Percent-encoding as AWS's signatures have it. */
export function escape(text: string): string {
  return encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}

/** The path with its query. */
export function target({ path, query }: Pick<HttpRequest, 'path' | 'query'>): string {
  const search = stringify(query, '&', '=', { encodeURIComponent: escape });
  return search ? `${path}?${search}` : path;
}

/** Carries every request. The SDK's handler cannot tell a slow transfer from a stalled one, nor pick a proxy by host. */
export class Transport {
  readonly clock = new StoreClock();
  private plain: http.Agent | undefined;
  private secure: https.Agent | undefined;
  private tls: ConnectionOptions | undefined;

  constructor(
    private readonly network: Network,
    private readonly idleMs = idleLimitMs,
  ) {}

  async handle(request: HttpRequest): Promise<{ response: Answer }> {
    const origin = new URL(`${request.protocol}//${request.hostname}${request.port ? `:${request.port}` : ''}`);
    const secure = origin.protocol === 'https:';
    const proxy = proxyFor(origin, this.network.proxies);
    const route = proxy ? `${origin.origin} through the proxy ${proxy.host}` : origin.origin;
    const abandon = proxy && new AbortController();
    const outgoing = (secure ? https : http).request(origin, {
      method: request.method,
      path: target(request),
      headers: request.headers,
      agent: proxy ? await this.proxyAgent(proxy, secure, abandon?.signal) : this.directAgent(secure),
      ...(secure && this.tlsOptions()),
    });
    try {
      const body = await this.exchange(outgoing, request.body as Buffer | string | undefined, route);
      const headers = Object.fromEntries(Object.entries(body.headers).map(([name, value]) => [name, String(value)]));
      this.clock.observe(headers.date);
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
        const end = start + chunkBytes;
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

  private directAgent(secure: boolean): http.Agent {
    return secure ? (this.secure ??= new https.Agent(pooling)) : (this.plain ??= new http.Agent(pooling));
  }

  /** An agent per request, since only its signal can close a tunnel that the proxy never opens. */
  private async proxyAgent(proxy: URL, secure: boolean, signal: AbortSignal | undefined): Promise<http.Agent> {
    const options = { signal, ...(proxy.protocol === 'https:' && this.tlsOptions()) };
    return secure
      ? new (await import('https-proxy-agent')).HttpsProxyAgent(proxy, options)
      : new (await import('http-proxy-agent')).HttpProxyAgent(proxy, options);
  }

  private tlsOptions(): ConnectionOptions {
    const { insecure } = this.network;
    return (this.tls ??= {
      rejectUnauthorized: !insecure,
      secureContext: createSecureContext({ ca: insecure ? [] : this.network.authorities() }),
    });
  }
}
