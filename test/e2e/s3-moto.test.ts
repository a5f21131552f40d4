import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { freshBucket } from '../support/minio.ts';
import { startMoto, type Moto } from '../support/moto.ts';
import type { Seen } from '../support/proxy.ts';
import { resource, type ResourceOptions } from '../support/resource.ts';
import { scratchDir } from '../support/scratch.ts';
import { both, bySender, files, record, roundTrip, signerOf, withoutKeys } from '../support/s3-round-trip.ts';

let moto: Moto;
beforeAll(async () => void (moto = await startMoto()));
afterAll(() => moto.stop());

async function onMoto(options: ResourceOptions = {}) {
  const [s3, sts] = [await record(moto), await record(moto)];
  const r = await resource({
    files,
    bucket: await freshBucket(moto),
    proxy: s3,
    // Should an endpoint be missed, the request ends here and not at AWS.
    env: { HTTPS_PROXY: s3.endpoint },
    ...options,
    backendConfig: { sts_endpoint: sts.endpoint, ...options.backendConfig },
  });
  return { r, s3: s3.requests, sts: sts.requests };
}

test('plan, saved apply, old version and destroy on a second S3 server', async () => {
  const { r } = await onMoto();
  await r.put({ plan_only: true });
  const first = (await r.put({ plan_run: true })).reply.version;
  const second = (await r.put({ vars: { word: 'again' } })).reply.version;
  expect((await r.check(first)).reply).toEqual([first, second]);
  expect((await r.get(first)).json('metadata')).toEqual({ word: 'hello' });
  expect((await r.get(second)).json('metadata')).toEqual({ word: 'again' });
  await r.put({ action: 'destroy' });
  expect(await r.bucket.list('env:')).toEqual([]);
});

test('token', async () => {
  const { r, s3 } = await onMoto({ backendConfig: { token: 'session-token' } });
  await roundTrip(r);
  expect(bySender(s3, ({ headers }) => headers['x-amz-security-token'])).toEqual(both('session-token'));
});

const kmsKey = 'arn:aws:kms:us-east-1:123456789012:key/12345678-1234-4234-8234-123456789012';
test.each([
  [{ encrypt: 'true', acl: 'bucket-owner-full-control' }, ['AES256', undefined, 'bucket-owner-full-control']],
  [{ encrypt: true, kms_key_id: kmsKey }, ['aws:kms', kmsKey, undefined]],
  [{ kms_key_id: kmsKey }, [undefined, undefined, undefined]],
])('the history is written like the state with %j', async (backendConfig, expected) => {
  const { r, s3 } = await onMoto({ backendConfig });
  await roundTrip(r);
  const names = ['x-amz-server-side-encryption', 'x-amz-server-side-encryption-aws-kms-key-id', 'x-amz-acl'];
  const writes = s3.filter(({ method }) => method === 'PUT' || method === 'POST');
  expect(bySender(writes, ({ headers }) => names.map((name) => headers[name]))).toEqual(both(expected));
});

describe('roles', () => {
  const policy = '{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:*","Resource":"*"}]}';
  const policyArn = 'arn:aws:iam::aws:policy/AmazonS3FullAccess';
  const formOf = ({ body }: Seen) => Object.fromEntries([...new URLSearchParams(body.toString())].sort());

  /** Both ask STS for the same session, and then use nothing but such sessions. */
  async function expectSameSession(options: ResourceOptions, form: object, caller: string | undefined) {
    const { r, s3, sts } = await onMoto(options);
    await roundTrip(r);
    const forms = bySender(sts, formOf);
    expect(forms.engine).toMatchObject([form]);
    expect(forms.resource).toEqual(forms.engine);
    expect(bySender(sts, signerOf)).toEqual(both(caller));
    expect(bySender(s3, (request) => signerOf(request)?.slice(0, 4))).toEqual(both('ASIA'));
  }

  test.each(['terraform', 'opentofu', 'terraform-1.5.7'] as const)('%s: role_arn and its kin', async (engine) => {
    const backendConfig = {
      role_arn: moto.roleArn('deploy'),
      session_name: 'pipeline',
      external_id: 'external',
      assume_role_duration_seconds: '1800',
      assume_role_policy: policy,
      assume_role_policy_arns: [policyArn],
      assume_role_tags: { team: 'platform' },
      assume_role_transitive_tag_keys: ['team'],
    };
    const form = { RoleArn: moto.roleArn('deploy'), DurationSeconds: '1800', 'Tags.member.1.Value': 'platform' };
    await expectSameSession({ engine, backendConfig }, form, moto.accessKey);
  });

  test('assume_role', async () => {
    const assume_role = {
      role_arn: moto.roleArn('deploy'),
      session_name: 'ci',
      duration: '1h',
      source_identity: 'team',
    };
    const form = { DurationSeconds: '3600', SourceIdentity: 'team' };
    await expectSameSession({ backendConfig: { assume_role } }, form, moto.accessKey);
  });

  test.each(['terraform', 'opentofu'] as const)('%s: assume_role_with_web_identity', async (engine) => {
    const role = {
      role_arn: moto.roleArn('web'),
      session_name: 'ci',
      duration: '20m',
      policy,
      policy_arns: [policyArn],
    };
    const backendConfig = {
      ...withoutKeys,
      assume_role_with_web_identity: { ...role, web_identity_token: 'web-token' },
    };
    await expectSameSession({ engine, backendConfig }, { WebIdentityToken: 'web-token' }, undefined);
  });

  test('a web identity in env', async () => {
    const env = {
      AWS_ROLE_ARN: moto.roleArn('pod'),
      AWS_ROLE_SESSION_NAME: 'pod',
      AWS_WEB_IDENTITY_TOKEN_FILE: `${scratchDir('pod', { token: 'pod-token' })}/token`,
    };
    await expectSameSession(
      { backendConfig: withoutKeys, source: { env } },
      { WebIdentityToken: 'pod-token' },
      undefined,
    );
  });
});

test.each(['terraform', 'terraform-1.5.7'] as const)(
  '%s: a DynamoDB lock stops a put, but not check',
  async (engine) => {
    const TableName = `locks-${engine}`;
    await moto.createLockTable(TableName);
    const backendConfig = { dynamodb_table: TableName, dynamodb_endpoint: moto.endpoint, use_lockfile: undefined };
    const { r } = await onMoto({ engine, backendConfig });
    const { version } = (await r.put()).reply;

    const [ID, Path] = ['0b9a2f6e-1111-2222-3333-444455556666', `${r.bucket.name}/${r.stateKey()}`];
    const info = { ID, Path, Operation: 'OperationTypeApply', Who: 'laptop', Created: '2025-01-01T00:00:00Z' };
    await moto.dynamodb('PutItem', { TableName, Item: { LockID: { S: Path }, Info: { S: JSON.stringify(info) } } });
    const vars = { word: 'again' };
    expect((await r.put({ vars }, { fails: true })).log).toContain(`force_unlock: "${ID}"`);
    expect((await r.check()).reply).toEqual([version]);

    const next = (await r.put({ vars, force_unlock: ID })).reply.version;
    expect((await r.get(next)).json('metadata')).toEqual(vars);
    expect(await moto.dynamodb('GetItem', { TableName, Key: { LockID: { S: Path } } })).toEqual({});
  },
);
