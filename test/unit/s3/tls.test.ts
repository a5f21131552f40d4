import { randomBytes } from 'node:crypto';
import { dirname } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { openBackendBucket } from '../../../src/stores/s3/store.ts';
import type { JsonObject } from '../../../src/formats/json.ts';
import { forwardProxy, proxiedHost, startTlsMinio, type TlsMinio } from '../../support/s3-servers.ts';
import { configFor, isolateEnvironment } from './settings.ts';

isolateEnvironment();

let minio: TlsMinio;
beforeAll(async () => void (minio = await startTlsMinio()));
afterAll(() => minio.stop());

const open = (config: JsonObject, env = {}) => openBackendBucket({ ...configFor(minio), ...config }, env);

test('an unknown authority is refused, with the key that adds it', async () => {
  await expect(open({}).get('k', 1)).rejects.toThrow(/is not trusted.*backend_config.custom_ca_bundle/);
  await expect(open({ custom_ca_bundle: '/absent' }).get('k', 1)).rejects.toThrow(/custom_ca_bundle.*ENOENT/);
});

test('each way to trust it works', async () => {
  for (const bucket of [
    open({ custom_ca_bundle: minio.ca }),
    open({ insecure: 'true' }),
    open({}, { AWS_CA_BUNDLE: minio.ca }),
    open({}, { SSL_CERT_FILE: minio.ca }),
    open({}, { SSL_CERT_DIR: dirname(minio.ca) }),
  ]) {
    expect(await bucket.get('absent', 1)).toBeUndefined();
  }
});

test('a tunnel keeps the trust settings, and logs in to the proxy', async () => {
  const proxy = await forwardProxy(minio.endpoint);
  const via = { endpoints: { s3: proxiedHost }, https_proxy: proxy.url.replace('//', '//me:p%40ss@') };
  await expect(open(via).get('k', 1)).rejects.toThrow('is not trusted');
  await open({ ...via, custom_ca_bundle: minio.ca }).put('k', Buffer.from('x'));
  expect(await open({ ...via, insecure: true }).get('k', 1)).toMatchObject({ body: Buffer.from('x') });
  expect(proxy.seen[0]!.headers['proxy-authorization']).toBe(`Basic ${btoa('me:p@ss')}`);
});

test("a customer's key encrypts, and only with `encrypt`", async () => {
  const keyed = { insecure: true, sse_customer_key: randomBytes(32).toString('base64') };
  const bucket = open({ ...keyed, encrypt: true });
  await bucket.requireWritable('secret');
  await bucket.putIf('secret', Buffer.from('one'), undefined);
  const start = (await bucket.getStart('secret', 2))!;
  expect(start).toMatchObject({ body: Buffer.from('on'), size: 3 });
  expect(await bucket.putIf('secret', Buffer.from('two'), start.token)).toBe(true);
  expect(await bucket.putIf('secret', Buffer.from('bad'), start.token)).toBe(false);
  await expect(open(keyed).get('secret', 9)).rejects.toThrow('backend_config.encrypt, kms_key_id, sse_customer_key');
});
