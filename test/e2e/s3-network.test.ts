import { randomBytes } from 'node:crypto';
import { GetObjectCommand, ListObjectsV2Command } from '@aws-sdk/client-s3';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { backendConfig } from '../support/backend-config.ts';
import { freshBucket, startMinio } from '../support/minio.ts';
import { resource, type ResourceOptions } from '../support/resource.ts';
import { files, roundTrip } from '../support/s3-round-trip.ts';
import { forwardProxy, proxiedHost, startTlsMinio, type TlsMinio } from '../support/s3-servers.ts';

let minio: TlsMinio;
beforeAll(async () => void (minio = await startTlsMinio()));
afterAll(() => minio.stop());

const overTls = (key: string, config: object, options: ResourceOptions = {}) =>
  resource({
    files,
    backendConfig: { ...backendConfig('terraform', minio.bucket, minio), key, ...config },
    ...options,
  });

test('an unknown authority is refused', async () => {
  const r = await overTls('refused', {});
  expect((await r.check(undefined, { fails: true })).log).toMatch(/is not trusted.*custom_ca_bundle/);
});

test('custom_ca_bundle, and an endpoint without a scheme', async () => {
  const endpoint = minio.endpoint.replace('https://', '');
  await roundTrip(await overTls('bundle', { custom_ca_bundle: minio.ca, endpoints: undefined, endpoint }));
});

test.each(['AWS_CA_BUNDLE', 'SSL_CERT_FILE'])('%s in env', async (variable) => {
  await roundTrip(await overTls(variable, {}, { source: { env: { [variable]: minio.ca } } }));
});

test('insecure', async () => {
  await roundTrip(await overTls('insecure', { insecure: 'true' }));
});

test.each(['terraform', 'opentofu'] as const)(
  "%s: a customer's key locks the history as it does the state",
  async (engine) => {
    const key = `customer-${engine}`;
    const config = { custom_ca_bundle: minio.ca, encrypt: true, sse_customer_key: randomBytes(32).toString('base64') };
    await roundTrip(await overTls(key, config, { engine }));

    const { Contents = [] } = await minio.client.send(new ListObjectsV2Command({ Bucket: minio.bucket }));
    const keys = Contents.map(({ Key }) => Key!).filter((name) => name.includes(key));
    expect(keys.length).toBeGreaterThanOrEqual(3);
    for (const Key of keys) {
      await expect(minio.client.send(new GetObjectCommand({ Bucket: minio.bucket, Key }))).rejects.toThrow(
        'Encryption',
      );
    }
  },
);

test.each([
  ['terraform', 'http_proxy'],
  ['opentofu', 'https_proxy'],
] as const)('%s: %s tunnels to an HTTPS endpoint', async (engine, key) => {
  const proxy = await forwardProxy(minio.endpoint);
  const config = { custom_ca_bundle: minio.ca, endpoints: { s3: `https://${proxiedHost}` }, [key]: proxy.url };
  await roundTrip(await overTls(key, config, { engine }));
  expect(new Set(proxy.seen.map(({ url }) => url))).toEqual(new Set([`${proxiedHost}:443`]));
});

test('HTTP_PROXY in env, with the bucket in the host name', async () => {
  const server = await startMinio({ MINIO_DOMAIN: proxiedHost });
  onTestFinished(server.stop);
  const [bucket, proxy] = [await freshBucket(server), await forwardProxy(server.endpoint)];
  const config = { endpoints: { s3: `http://${proxiedHost}` }, use_path_style: undefined };
  await roundTrip(await resource({ files, bucket, backendConfig: config, source: { env: { HTTP_PROXY: proxy.url } } }));
  expect(new Set(proxy.seen.map(({ headers }) => headers.host))).toEqual(new Set([`${bucket.name}.${proxiedHost}`]));
});
