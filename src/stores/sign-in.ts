import { type KeyLike, sign } from 'node:crypto';
import { once } from 'node:events';
import type { Variables } from '../config/settings.ts';
import { Failure } from '../failure.ts';
import { secrets } from '../log/log.ts';
import { causeOf } from '../net/faults.ts';
import { Http, type HttpRequest } from '../net/http.ts';

// What signing in has in common on all three clouds.

export interface Token {
  value: string;
  expiration?: Date;
}

const RENEW_AHEAD_MS = 5 * 60_000;

/** Signs in when first asked, and again shortly before that expires. Requests that start together share one sign-in. */
export function session<T extends { expiration?: Date }>(
  { problem, remedy }: Record<'problem' | 'remedy', string>,
  signIn: () => Promise<T>,
): () => Promise<T> {
  let current: Promise<T> | undefined;
  let renewAt = Infinity;
  async function renew(): Promise<T> {
    renewAt = Infinity;
    try {
      const result = await signIn();
      const end = result.expiration?.getTime() ?? Infinity;
      renewAt = end - Math.min(RENEW_AHEAD_MS, (end - Date.now()) / 2);
      return result;
    } catch (error) {
      renewAt = 0;
      throw error instanceof Failure ? error : new Failure(`${problem} (${causeOf(error)}). ${remedy}`);
    }
  }
  return () => (current && Date.now() < renewAt ? current : (current = renew()));
}

/** Asks an OAuth 2 service for an access token. */
export async function requestToken(http: Http, request: HttpRequest): Promise<Token> {
  const answer = await http.json<{ access_token?: string; expires_in?: number | string }>(request);
  return tokenOf(answer.access_token, Date.now() + 1000 * Number(answer.expires_in ?? 3600));
}

export function tokenOf(value: string | null | undefined, expiration: number | string | null | undefined): Token {
  if (!value) throw new Error('the answer holds no token');
  secrets.add([value]);
  return { value, expiration: expiration ? new Date(expiration) : undefined };
}

/** A JSON web token that is valid for `seconds`, signed with an RSA key. */
export function signedJwt(header: object, claims: object, seconds: number, key: KeyLike): string {
  // A service refuses a token from its future, so a clock that is a little ahead must not matter.
  const iat = Math.floor(Date.now() / 1000) - 10;
  const parts = [
    { alg: 'RS256', typ: 'JWT', ...header },
    { iat, exp: iat + seconds, ...claims },
  ];
  const content = parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');
  return `${content}.${sign('sha256', Buffer.from(content), key).toString('base64url')}`;
}

/** The way to an instance's own identity service, which is never behind a proxy. */
export function instanceHttp(env: Variables, idleMs?: number): Http {
  return new Http(env, { proxies: {}, idleMs });
}

/**
 * The clouds' libraries, and the helpers that they start, read `process.env` alone. So they run in a thread, which has
 * variables of its own. scripts/build.ts bundles each `library-thread.ts` under this name.
 */
export async function inLibraryThread<T>(name: 's3' | 'gcs', workerData: object, env: Variables): Promise<T> {
  const { Worker } = await import('node:worker_threads');
  // A pipeline's NODE_OPTIONS is meant for its provisioners.
  const options = { workerData, env: { ...env, NODE_OPTIONS: '' }, execArgv: [] };
  const worker = new Worker(new URL(`threads/${name}.js`, import.meta.url), options);
  try {
    return ((await once(worker, 'message')) as [T])[0];
  } finally {
    void worker.terminate();
  }
}
