import { describe, expect, test } from 'vitest';
import { freshBucket, sharedMinio } from '../support/minio.ts';
import { resource } from '../support/resource.ts';
import { scratchDir } from '../support/scratch.ts';
import { both, bySender, files, record, roundTrip, signerOf, withoutKeys } from '../support/s3-round-trip.ts';

test.each([
  ['team/envs', 'staging', 'team/envs/staging/net/main.tfstate'],
  ['', 'staging', 'staging/net/main.tfstate'],
  ['envs', 'default', 'net/main.tfstate'],
])('with workspace_key_prefix "%s", %s lies in %s', async (workspace_key_prefix, env_name, key) => {
  const backendConfig = { workspace_key_prefix, key: 'net/main.tfstate' };
  const r = await resource({ files, backendConfig, source: { env_name } });
  await roundTrip(r);
  expect(await r.bucket.list()).toContain(key);
});

describe('spellings', () => {
  const spellings = {
    old: (endpoint: string) => ({ endpoint, force_path_style: 'true', encrypt: 'false', role_arn: '' }),
    new: (s3: string) => ({
      endpoints: { s3 },
      use_path_style: 'true',
      skip_s3_checksum: true,
      skip_requesting_account_id: 'true',
    }),
  };
  const neither = { endpoint: undefined, endpoints: undefined, force_path_style: undefined, use_path_style: undefined };

  test.each([
    ['terraform', 'old'],
    ['opentofu', 'old'],
    ['terraform-1.5.7', 'old'],
    ['terraform-1.5.7', 'new'],
    ['terraform-0.12', 'new'],
  ] as const)('%s takes the %s ones', async (engine, spelling) => {
    const backendConfig = { ...neither, ...spellings[spelling](sharedMinio().endpoint) };
    await roundTrip(await resource({ engine, files, backendConfig }));
  });

  test('a lock that the engine cannot take stops the put', async () => {
    const r = await resource({ engine: 'terraform-1.5.7', files, backendConfig: { use_lockfile: true } });
    expect((await r.put({}, { fails: true })).log).toContain('1.5.7 cannot honour backend_config.use_lockfile');
    expect(await r.bucket.list('env:')).toEqual([]);
  });
});

describe('identity', () => {
  const wrongKeys = { AWS_ACCESS_KEY_ID: 'wrong-id', AWS_SECRET_ACCESS_KEY: 'wrong-secret' };
  const credentialsFile = () => {
    const { accessKey, secretKey } = sharedMinio();
    const keys = `[ci]\naws_access_key_id = ${accessKey}\naws_secret_access_key = ${secretKey}\n`;
    return `${scratchDir('aws', { keys })}/keys`;
  };

  test.each(['terraform', 'opentofu'] as const)('%s: a profile beats keys in env', async (engine) => {
    const proxy = await record();
    const backendConfig = { ...withoutKeys, profile: 'ci', shared_credentials_file: credentialsFile() };
    await roundTrip(await resource({ engine, files, proxy, backendConfig, source: { env: wrongKeys } }));
    expect(bySender(proxy.requests, signerOf)).toEqual(both(sharedMinio().accessKey));
  });

  test('keys in backend_config beat keys in env', async () => {
    await roundTrip(await resource({ files, source: { env: wrongKeys } }));
  });

  test('env selects a profile', async () => {
    const env = { AWS_PROFILE: 'ci', AWS_SHARED_CREDENTIALS_FILE: credentialsFile() };
    await roundTrip(await resource({ files, backendConfig: withoutKeys, source: { env } }));
  });

  test.each([
    ['terraform', 'AWS_ENDPOINT_URL_S3'],
    ['opentofu', 'AWS_ENDPOINT_URL'],
    ['terraform-1.5.7', 'AWS_S3_ENDPOINT'],
  ] as const)("%s: env gives keys, region and %s, over the container's", async (engine, endpointVariable) => {
    const [proxy, bucket] = [await record(), await freshBucket()];
    const env = {
      AWS_ACCESS_KEY_ID: bucket.server.accessKey,
      AWS_SECRET_ACCESS_KEY: bucket.server.secretKey,
      AWS_DEFAULT_REGION: 'eu-west-1',
      [endpointVariable]: proxy.endpoint,
      // Should the endpoint be missed, the request ends here and not at AWS.
      HTTPS_PROXY: proxy.endpoint,
    };
    const backendConfig = { ...withoutKeys, region: undefined, endpoint: undefined, endpoints: undefined };
    await roundTrip(await resource({ engine, files, bucket, backendConfig, source: { env }, env: wrongKeys }));
    expect(bySender(proxy.requests, ({ headers }) => headers.authorization!.split('/')[2])).toEqual(both('eu-west-1'));
  });
});
