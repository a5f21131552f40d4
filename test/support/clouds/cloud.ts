import { randomBytes } from 'node:crypto';
import http from 'node:http';
import https from 'node:https';
import type { AddressInfo, Server, Socket } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { ContainerClient, ContainerSASPermissions, StorageSharedKeyCredential } from '@azure/storage-blob';
import { startProxy, type Seen } from '../proxy.ts';
import { scratchDir } from '../scratch.ts';
import { azureAccount, startEmulator, type CloudType } from './emulators.ts';
import { certificate, identityMock, known } from './identity.ts';

export type Cloud = Awaited<ReturnType<typeof startCloud>>;
export type CloudBucket = Awaited<ReturnType<Cloud['freshBucket']>>;

/** Sent by the resource itself, and not by Terraform or OpenTofu. */
export const isDirect = ({ userAgent }: Seen) => userAgent.startsWith('concourse-terraform-resource');

/** Starts fake-gcs-server or Azurite. `host` is the address on which steps reach it. */
export async function startCloud(type: CloudType, host = '127.0.0.1') {
  const emulator = await startEmulator(type);
  const stops = [emulator.stop];

  /** A bucket or container, behind a proxy and identity mocks of its own. */
  async function freshBucket() {
    const name = `test-${randomBytes(6).toString('hex')}`;
    const objects = await (type === 'gcs' ? gcsObjects : azureObjects)(emulator.endpoint, name);
    const proxy = await startProxy({ endpoint: emulator.endpoint, accessKey: '', secretKey: '' });
    const front = await startFront(host, proxy.endpoint, objects.sasToken);
    stops.push(proxy.stop, front.stop);

    const { plain, secure } = front;
    const place =
      type === 'gcs'
        ? { bucket: name, prefix: 'states', storage_custom_endpoint: `${plain}/storage/v1/` }
        : {
            storage_account_name: azureAccount.name,
            container_name: name,
            key: 'terraform.tfstate',
            metadata_host: new URL(secure).host,
            use_cli: false,
          };
    const signIn = type === 'gcs' ? { access_token: known.accessToken } : { access_key: azureAccount.key };
    // Whatever a client looks for, it finds the mocks or nothing.
    const env = {
      HTTPS_PROXY: plain,
      NO_PROXY: host,
      SSL_CERT_FILE: certificate(host).certFile,
      SSL_CERT_DIR: scratchDir('no-certificates'),
      GCE_METADATA_HOST: new URL(plain).host,
      AZURE_POD_IDENTITY_AUTHORITY_HOST: plain,
    };
    return {
      ...objects,
      type,
      name,
      proxy,
      identity: front.identity,
      /** The mocks' addresses. */
      plain,
      secure,
      /** `backend_config` without a way to sign in. */
      place,
      ways: waysToSignIn(plain, objects.sasToken),
      source: { backend_type: type, backend_config: { ...place, ...signIn } as Record<string, unknown>, env },
      stateKey(envName: string) {
        if (type === 'gcs') return `states/${envName}.tfstate`;
        return envName === 'default' ? 'terraform.tfstate' : `terraform.tfstateenv:${envName}`;
      },
    };
  }

  return { type, freshBucket, stop: async () => void (await Promise.all(stops.map((stop) => stop()))) };
}

/** Keys of `backend_config` that the mocks accept, to be laid over a bucket's `place`. */
function waysToSignIn(plain: string, sasToken: string) {
  const { tenantId: tenant_id, clientId: client_id, subscriptionId: subscription_id } = known;
  const client = { tenant_id, client_id, subscription_id, resource_group_name: 'states' };
  const serviceAccount = {
    type: 'service_account',
    project_id: 'test',
    client_email: 'ci@test.iam.cloud.test',
    private_key_id: '1',
    private_key: certificate().key,
    token_uri: `${plain}/google/token`,
  };
  const externalAccount = {
    type: 'external_account',
    audience: '//iam.cloud.test/projects/1/locations/global/workloadIdentityPools/ci/providers/concourse',
    subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
    token_url: `${plain}/google/sts`,
    credential_source: {
      url: `${plain}/google/oidc-token`,
      format: { type: 'json', subject_token_field_name: 'value' },
    },
  };
  return {
    serviceAccount: { credentials: JSON.stringify(serviceAccount) },
    externalAccount: { credentials: JSON.stringify(externalAccount) },
    sas: { sas_token: sasToken },
    clientSecret: { ...client, client_secret: known.clientSecret },
    clientCertificate: {
      ...client,
      client_certificate_path: certificate().pfxFile,
      client_certificate_password: known.certificatePassword,
    },
    oidc: { ...client, use_oidc: true, oidc_token: known.oidcToken },
    managedIdentity: { ...client, use_msi: true, msi_endpoint: `${plain}/metadata/identity/oauth2/token` },
  };
}

/**
 * What clients talk to, with and without TLS: the mocks answer, or else the store. It is also an HTTPS proxy that leads
 * `*.cloud.test` and Google's services for tokens to itself, as no setting moves those, and refuses every other host.
 */
async function startFront(host: string, store: string, sasToken: string) {
  const identity = identityMock(() => secure);

  async function serve(incoming: http.IncomingMessage, response: http.ServerResponse) {
    const { method = '', url = '', headers } = incoming;
    const body = await buffer(incoming);
    const answer = identity.answer({ method, url: new URL(url, plain), headers, body: body.toString() });
    if (answer) {
      response.writeHead(answer.status, { 'content-type': 'application/json', 'metadata-flavor': 'Google' });
      return void response.end(JSON.stringify(answer.json));
    }
    // The mock has checked the token, which Azurite would not know. fake-gcs-server serves one host only.
    const swapsToken = sasToken !== '' && headers.authorization?.startsWith('Bearer ');
    if (swapsToken) delete headers.authorization;
    if (sasToken === '') headers.host = '127.0.0.1';
    const path = swapsToken ? `${url}${url.includes('?') ? '&' : '?'}${sasToken}` : url;
    const outgoing = http.request(store, { method, path, headers, agent: false }, (reply) => {
      delete reply.headers.connection;
      reply.pipe(response.writeHead(reply.statusCode!, reply.headers));
    });
    outgoing.on('error', () => response.destroy()).end(body);
  }

  const handle: http.RequestListener = (incoming, response) =>
    void serve(incoming, response).catch(() => response.destroy());
  const { cert, key } = certificate(host);
  const servers = [http.createServer(handle), https.createServer({ cert, key }, handle)] as const;
  servers[0].on('connect', ({ url }, socket: Socket) => {
    socket.on('error', () => {});
    if (!/(\.cloud\.test|^(iamcredentials|oauth2)\.googleapis\.com):443$/.test(url ?? ''))
      return void socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    servers[1].emit('connection', socket);
  });
  const listen = async (server: Server) => {
    await new Promise<void>((done) => server.listen(0, host, done));
    return `${host}:${(server.address() as AddressInfo).port}`;
  };
  const plain = `http://${await listen(servers[0])}`;
  const secure: string = `https://${await listen(servers[1])}`;
  const stop = async () => servers.forEach((server) => server.close().closeAllConnections());
  return { identity, plain, secure, stop };
}

async function gcsObjects(endpoint: string, name: string) {
  async function call(method: string, path: string, body?: string | Uint8Array) {
    const response = await fetch(endpoint + path, { method, body });
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status}`);
    return Buffer.from(await response.arrayBuffer());
  }
  const objects = `/storage/v1/b/${name}/o`;
  await call('POST', '/storage/v1/b', JSON.stringify({ name }));
  return {
    sasToken: '',
    bytes: (key: string) => call('GET', `${objects}/${encodeURIComponent(key)}?alt=media`),
    put: async (key: string, body: string | Uint8Array) =>
      void (await call('POST', `/upload${objects}?uploadType=media&name=${encodeURIComponent(key)}`, body)),
    delete: async (key: string) => void (await call('DELETE', `${objects}/${encodeURIComponent(key)}`)),
    async list(): Promise<string[]> {
      const { items = [] } = JSON.parse((await call('GET', objects)).toString());
      return items.map((item: { name: string }) => item.name);
    },
  };
}

async function azureObjects(endpoint: string, name: string) {
  const credential = new StorageSharedKeyCredential(azureAccount.name, azureAccount.key);
  const container = new ContainerClient(`${endpoint}/${azureAccount.name}/${name}`, credential);
  await container.create();
  const expiresOn = new Date(Date.now() + 86_400_000);
  const signed = await container.generateSasUrl({ permissions: ContainerSASPermissions.parse('racwdl'), expiresOn });
  return {
    sasToken: new URL(signed).search.slice(1),
    bytes: async (key: string) => buffer((await container.getBlobClient(key).download()).readableStreamBody!),
    put: async (key: string, body: string | Uint8Array) =>
      void (await container.getBlockBlobClient(key).uploadData(Buffer.from(body))),
    delete: async (key: string) => void (await container.deleteBlob(key)),
    /** A snapshot is listed as `<key>@snapshot`. */
    async list(): Promise<string[]> {
      const keys: string[] = [];
      for await (const { name, snapshot } of container.listBlobsFlat({ includeSnapshots: true })) {
        keys.push(snapshot ? `${name}@snapshot` : name);
      }
      return keys;
    },
  };
}
