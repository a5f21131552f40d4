import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { BlockList, isIP } from 'node:net';
import { join } from 'node:path';
import { type ConnectionOptions, createSecureContext } from 'node:tls';
import { Failure } from '../failure.ts';
import type { JsonObject } from '../formats/json.ts';
import { type EngineVariables, text, withScheme } from './settings.ts';

const SYSTEM_BUNDLE = '/etc/ssl/certs/ca-certificates.crt';
/** A connection that lay unused through an apply may have been dropped silently, so none is kept for long. */
const POOLING = { keepAlive: true, timeout: 4000, maxSockets: Infinity };

export interface NetworkSettings {
  /** By default, those of the variables. */
  proxies?: Proxies;
  insecure?: boolean;
  /** Gives the only certificate authorities to trust, in place of the system's. */
  bundle?: () => Buffer | undefined;
}

/** The way to a host as Terraform would take it: through which proxy, and trusting whom. */
export class Network {
  readonly #env: EngineVariables;
  readonly #settings: NetworkSettings;
  #plain: http.Agent | undefined;
  #secure: https.Agent | undefined;
  #tls: ConnectionOptions | undefined;

  constructor(env: EngineVariables, settings: NetworkSettings = {}) {
    this.#env = env;
    this.#settings = settings;
  }

  proxyFor(target: URL): URL | undefined {
    return proxyFor(target, this.#settings.proxies ?? proxiesOf(this.#env));
  }

  /** An agent that carries the proxy and the trust. Only `signal` can close a tunnel that the proxy never opens. */
  async agentFor(target: URL, signal?: AbortSignal): Promise<http.Agent> {
    const secure = target.protocol === 'https:';
    const proxy = this.proxyFor(target);
    if (!proxy && !secure) return (this.#plain ??= new http.Agent(POOLING));
    if (!proxy) return (this.#secure ??= new https.Agent({ ...POOLING, ...this.#tlsOptions() }));

    const options = { signal, ...(proxy.protocol === 'https:' && this.#tlsOptions()) };
    if (!secure) return new (await import('http-proxy-agent')).HttpProxyAgent(proxy, options);
    const agent = new (await import('https-proxy-agent')).HttpsProxyAgent(proxy, options);
    // The agent's own options reach the proxy alone, and not the host at the tunnel's end.
    const connect = agent.connect.bind(agent);
    agent.connect = (request, given) => connect(request, Object.assign({}, given, this.#tlsOptions()));
    return agent;
  }

  #tlsOptions(): ConnectionOptions {
    const { insecure = false, bundle } = this.#settings;
    return (this.#tls ??= {
      rejectUnauthorized: !insecure,
      secureContext: createSecureContext({ ca: insecure ? [] : (bundle?.() ?? systemAuthorities(this.#env)) }),
    });
  }
}

export interface Proxies {
  http: string | undefined;
  https: string | undefined;
  exceptions: string;
}

/**
 * The proxies in the variables, unless the S3 backend's keys in `config` replace them. `httpServesBoth`: Terraform,
 * unlike OpenTofu, falls back on the `http_proxy` key for HTTPS.
 */
export function proxiesOf(env: EngineVariables, config: JsonObject = {}, httpServesBoth = false): Proxies {
  const fallback = httpServesBoth ? text(config.http_proxy) : undefined;
  return {
    http: 'http_proxy' in config ? text(config.http_proxy) : env.get('HTTP_PROXY', 'http_proxy'),
    https: 'https_proxy' in config ? text(config.https_proxy) : (env.get('HTTPS_PROXY', 'https_proxy') ?? fallback),
    exceptions: text(config.no_proxy) ?? env.get('NO_PROXY', 'no_proxy') ?? '',
  };
}

/** The proxy for a request, by the rules of Go's HTTP client. */
export function proxyFor(target: URL, proxies: Proxies): URL | undefined {
  const secure = target.protocol === 'https:';
  const proxy = secure ? proxies.https : proxies.http;
  if (proxy === undefined) return undefined;
  const host = target.hostname.replace(/^\[|\]$/g, '');
  const port = target.port || (secure ? '443' : '80');
  const exceptions = ['127.0.0.0/8', '::1', ...proxies.exceptions.toLowerCase().split(',')];
  if (host === 'localhost' || exceptions.some((entry) => covers(entry.trim(), host, port))) return undefined;
  const url = withScheme(proxy, 'http');
  if (/^https?:/i.test(url) && URL.canParse(url)) return new URL(url);
  const key = secure ? 'https_proxy' : 'http_proxy';
  throw new Failure(`${key} is not an HTTP or HTTPS address. Write it like http://proxy.example.com:3128.`);
}

function covers(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [network = '', bits] = entry.split('/');
  if (isIP(network)) return inNetwork(host, network, bits);
  const [, name, onlyPort = port] = /^\[?(.+?)\]?(?::(\d+))?$/.exec(entry) ?? [];
  if (name === undefined || onlyPort !== port) return false;
  if (isIP(name)) return inNetwork(host, name, undefined);
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

function inNetwork(host: string, network: string, bits: string | undefined): boolean {
  if (isIP(host) !== isIP(network)) return false;
  const [family, width] = isIP(host) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  if (bits !== undefined && !(/^\d+$/.test(bits) && Number(bits) <= width)) return false;
  const list = new BlockList();
  list.addSubnet(network, Number(bits ?? width), family);
  return list.check(host, family);
}

/** The authorities that Go trusts, where Concourse mounts the worker's own. `undefined` leaves Node's built-in list. */
export function systemAuthorities(env: EngineVariables): Buffer[] | undefined {
  const file = env.get('SSL_CERT_FILE') ?? SYSTEM_BUNDLE;
  const folders = env.get('SSL_CERT_DIR')?.split(':');
  // Links in the system's folder repeat its bundle, and would triple the cost of loading it.
  const followLinks = folders !== undefined || !existsSync(SYSTEM_BUNDLE);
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

/** Like Go, pass over whatever in these places is not a readable file. */
function readIfPossible(path: string): Buffer[] {
  try {
    return statSync(path).isFile() ? [readFileSync(path)] : [];
  } catch {
    return [];
  }
}
