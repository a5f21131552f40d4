import { type AuthClient, Compute, GoogleAuth, Impersonated, OAuth2Client } from 'google-auth-library';
import { Failure, messageOf } from '../../failure.ts';
import type { JsonObject } from '../../formats/json.ts';
import { secrets } from '../../log/log.ts';
import type { Sender } from '../rest-store.ts';
import { type EngineVariables, text } from '../settings.ts';

export interface Identity {
  accessToken: string | undefined;
  /** The content of a key file. With neither this nor a token, it is the instance's identity. */
  credentials: JsonObject | undefined;
  impersonate: string | undefined;
  delegates: string[];
}

const STORAGE = 'https://www.googleapis.com/auth/devstorage.full_control';
const PLATFORM = 'https://www.googleapis.com/auth/cloud-platform';
const TOKEN_URL = 'https://oauth2.googleapis.com/token';
const NO_PROXIES = { HTTPS_PROXY: '', https_proxy: '', HTTP_PROXY: '', http_proxy: '' };

/** Gives a function that gives a valid access token. */
export function signIn(identity: Identity, env: EngineVariables, sender: Sender): () => Promise<string> {
  const { accessToken, credentials, impersonate, delegates } = identity;

  const fetchImplementation: typeof fetch = async (input, init) => {
    const request = new Request(input, init);
    // Unlike Terraform, the library ignores a key file's token_uri.
    const url = new URL(request.url === TOKEN_URL ? (text(credentials?.token_uri) ?? TOKEN_URL) : request.url);
    const body = request.body ? await request.text() : undefined;
    const answer = await sender.exchange({
      url,
      method: request.method,
      headers: Object.fromEntries(request.headers),
      body,
    });
    return new Response(answer.text || null, answer);
  };
  const options = { transporterOptions: { fetchImplementation } };

  function source(): AuthClient {
    if (accessToken) return new OAuth2Client({ ...options, credentials: { access_token: accessToken } });
    if (!credentials) return new Compute(options);
    const scopes = impersonate || credentials.type !== 'service_account' ? [PLATFORM] : [STORAGE];
    // eslint-disable-next-line @typescript-eslint/no-deprecated -- Like Terraform, we take each of four types as given.
    return new GoogleAuth({ scopes, clientOptions: options }).fromJSON(credentials, options);
  }
  function client(): AuthClient {
    if (!impersonate) return source();
    const chain = delegates.map((name) => (name.includes('/') ? name : `projects/-/serviceAccounts/${name}`));
    return new Impersonated({
      ...options,
      sourceClient: source(),
      targetPrincipal: impersonate,
      targetScopes: [STORAGE],
      delegates: chain,
    });
  }

  let made: AuthClient | undefined;
  async function fetchToken(): Promise<string> {
    try {
      // The instance's identity is asked past `sender`, and must not be asked through a proxy.
      const { token } = await env.inProcessEnv(NO_PROXIES, () => (made ??= client()).getAccessToken());
      secrets.add([token ?? '']);
      return token ?? '';
    } catch (error) {
      const way = accessToken
        ? 'access_token'
        : credentials
          ? 'the credentials'
          : "the instance's identity, as no credentials are set";
      throw new Failure(
        `Cannot sign in to Google Cloud with ${way}: ${messageOf(error)}\n` +
          `Check backend_config.credentials${impersonate ? `, and that they may impersonate ${impersonate}` : ''}.`,
      );
    }
  }
  let pending: Promise<string> | undefined;
  return () => (pending ??= fetchToken().finally(() => (pending = undefined)));
}
