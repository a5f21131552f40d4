import { createHttpHeaders, type HttpClient } from '@azure/core-rest-pipeline';
import {
  ClientAssertionCredential,
  ClientCertificateCredential,
  ClientSecretCredential,
  ManagedIdentityCredential,
  type TokenCredential,
} from '@azure/identity';
import { Failure, messageOf } from '../../failure.ts';
import { secrets } from '../../log/log.ts';
import { Sender } from '../rest-store.ts';
import type { EngineVariables } from '../settings.ts';
import type { AzureCloud, Principal } from './settings.ts';

const WAYS = {
  certificate: 'the client certificate',
  secret: 'client_secret',
  oidc: 'the OIDC token',
  oidcRequest: 'a token from oidc_request_url',
  managed: 'the managed identity',
};

/** Gives a function that gives a valid access token for a resource. */
export function signIn(
  principal: Principal,
  cloud: AzureCloud,
  env: EngineVariables,
  sender: Sender,
): (resource: string) => Promise<string> {
  let credential: Promise<TokenCredential> | undefined;
  async function fetchToken(resource: string): Promise<string> {
    try {
      const found = await (
        await (credential ??= credentialOf(principal, cloud, env, sender))
      ).getToken(`${resource}/.default`);
      secrets.add([found?.token ?? '']);
      return found?.token ?? '';
    } catch (error) {
      throw new Failure(
        `Cannot sign in to Azure with ${WAYS[principal.kind]}: ${messageOf(error)}\nCheck it, tenant_id and client_id.`,
      );
    }
  }
  // The library has a cache, but requests that start together would each miss it.
  const pending = new Map<string, Promise<string>>();
  return (resource) => {
    const token = pending.get(resource) ?? fetchToken(resource).finally(() => pending.delete(resource));
    pending.set(resource, token);
    return token;
  };
}

async function credentialOf(
  principal: Principal,
  cloud: AzureCloud,
  env: EngineVariables,
  sender: Sender,
): Promise<TokenCredential> {
  const { tenantId, clientId } = principal;
  const options = { authorityHost: cloud.login, disableInstanceDiscovery: true, httpClient: clientOf(sender) };
  switch (principal.kind) {
    case 'secret':
      return new ClientSecretCredential(tenantId, clientId, principal.secret, options);
    case 'certificate':
      return new ClientCertificateCredential(
        tenantId,
        clientId,
        { certificate: await toPem(principal.pfx, principal.password) },
        options,
      );
    case 'oidc':
      return new ClientAssertionCredential(tenantId, clientId, () => Promise.resolve(principal.token()), options);
    case 'oidcRequest': {
      const url = new URL(principal.url);
      if (!url.searchParams.has('audience')) url.searchParams.set('audience', 'api://AzureADTokenExchange');
      const request = { method: 'GET', url, headers: { authorization: `Bearer ${principal.bearer}` } };
      const ask = (): Promise<{ value: string }> =>
        sender.json(request, 'get an OIDC token', 'Check oidc_request_url.');
      return new ClientAssertionCredential(tenantId, clientId, async () => (await ask()).value, options);
    }
    case 'managed': {
      const httpClient = clientOf(new Sender(env, 'direct'), principal.endpoint);
      return new ManagedIdentityCredential({ clientId: clientId || undefined, httpClient });
    }
  }
}

/** The library's requests take the engine's proxies and trust. With `endpoint`, they all go there. */
function clientOf(sender: Sender, endpoint?: string): HttpClient {
  return {
    async sendRequest(request) {
      const asked = new URL(request.url);
      const url = endpoint ? new URL(asked.search, endpoint) : asked;
      const body = typeof request.body === 'string' ? request.body : undefined;
      const plain = { ...request.headers.toJSON(), 'accept-encoding': 'identity' };
      const { status, headers, text } = await sender.exchange({ url, method: request.method, headers: plain, body });
      return { request, status, headers: createHttpHeaders(headers), bodyAsText: text };
    },
  };
}

/** Terraform takes PKCS #12, and the library PEM. */
async function toPem(pfx: Buffer, password: string): Promise<string> {
  const { asn1, pkcs12, pki } = (await import('node-forge')).default;
  const { safeContents } = pkcs12.pkcs12FromAsn1(asn1.fromDer(pfx.toString('latin1')), password);
  const bags = safeContents.flatMap(({ safeBags }) => safeBags);
  return bags
    .map(({ key, cert }) => (key ? pki.privateKeyToPem(key) : cert ? pki.certificateToPem(cert) : ''))
    .join('');
}
