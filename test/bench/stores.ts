import { once } from 'node:events';
import { connect, type AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import { startCloud } from '../support/clouds/cloud.ts';
import { certificate } from '../support/clouds/identity.ts';
import { freshBucket } from '../support/minio.ts';
import type { Moto } from '../support/moto.ts';
import { startProxy, type Proxy } from '../support/proxy.ts';

export type StoreType = 's3' | 'gcs' | 'azurerm';

/** A bucket behind TLS, the `source` that leads to it, and the proxy that counts and delays its requests. */
export interface Store {
  proxy: Proxy;
  source: { backend_type: string; backend_config: object; env: Record<string, string> };
}

/** S3 is reached with an assumed role, GCS with a service account, and Azure with an access key. */
export async function startStore(type: StoreType, moto: Moto): Promise<Store> {
  const { proxy, source } = await (type === 's3' ? onS3(moto) : onCloud(type));
  const env: Record<string, string> = { ...source.env, SSL_CERT_FILE: certificate().certFile };
  // Real use pays for loading the system's authorities, which the tests' clouds leave out.
  delete env.SSL_CERT_DIR;
  return { proxy, source: { ...source, env } };
}

export async function behindTls(moto: Moto): Promise<{ endpoint: string; proxy: Proxy }> {
  const proxy = await startProxy(moto);
  const { cert, key } = certificate();
  const server = createServer({ cert, key, noDelay: true }, (socket) => {
    const inner = connect({ port: Number(new URL(proxy.endpoint).port), host: '127.0.0.1', noDelay: true });
    pipeline(socket, inner, socket, () => {});
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { endpoint: `https://127.0.0.1:${(server.address() as AddressInfo).port}`, proxy };
}

async function onS3(moto: Moto) {
  const { endpoint, proxy } = await behindTls(moto);
  const backend_config = {
    ...(await freshBucket(moto)).backendConfig(),
    endpoints: { s3: endpoint, sts: endpoint },
    assume_role: { role_arn: moto.roleArn('deploy') },
  };
  return { proxy, source: { backend_type: 's3', backend_config, env: {} } };
}

async function onCloud(type: 'gcs' | 'azurerm') {
  const { proxy, source, secure, place, ways } = await (await startCloud(type)).freshBucket();
  if (type === 'gcs')
    source.backend_config = { ...place, ...ways.serviceAccount, storage_custom_endpoint: `${secure}/storage/v1/` };
  return { proxy, source };
}
