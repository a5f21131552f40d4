import { describe, expect, it } from 'vitest';
import { checkSettings } from '../../../src/config/check.ts';
import { getSettings } from '../../../src/config/get.ts';
import { captureLog, put, source, storage } from './requests.ts';

const log = captureLog();
const version = { env_name: 'staging', serial: '', revision: '7-3fa9c1' };
const check = (more) => checkSettings({ source: { ...source, ...more } });

describe('check', () => {
  it('requires nothing without an environment, yet refuses a typo', () => {
    expect(checkSettings({ source: {}, version: null })).toBeUndefined();
    expect(checkSettings({ source: { backend_type: 's3' }, version: { env_name: '', serial: '' } })).toBeUndefined();
    expect(() => checkSettings({ source: { 'env-name': 'a' } })).toThrow('Did you mean `env_name`');
  });

  it("has defaults, and passes over a put's", () => {
    expect(check({ vars: { a: 1 }, plan_run: true })).toMatchObject({
      envName: 'staging',
      checkFor: ['apply'],
      source: { engine: 'terraform', history: { keep: undefined, prefix: 'concourse-history' } },
    });
    expect(log()).toBe('');
  });

  it('reads its own keys', () => {
    expect(check({ check_for: 'plan', engine: 'OpenTofu', history: { Keep: '5', prefix: '/a/b/' } })).toMatchObject({
      checkFor: ['plan'],
      source: { engine: 'opentofu', history: { keep: 5, prefix: 'a/b' } },
    });
  });

  it("takes a foreign version for one of the source's environment", () => {
    expect(checkSettings({ source, version: { ref: 'abc' } }).version).toEqual({ ref: 'abc', env_name: 'staging' });
  });

  it.each([
    ...['local', 'inmem', 'cloud', 'artifactory', 'etcd'].map((type) => [
      { backend_type: type },
      `cannot be \`${type}\`: `,
    ]),
    [{ backend_type: 's3" {}' }, 'must be the name of one'],
    [{ backend_type: '' }, 'backend_type` is required'],
    [{ backend_config: { bucket: 'b' } }, 'backend_config.key` is required'],
    [{ history: { keep: 0 } }, '1 or more'],
    [{ history: { prefix: '../x' } }, 'must name a folder'],
    [{ storage }, 'rename `storage` to `migrated_from_storage`'],
    [{ backend_type: null, storage, migrated_from_storage: storage }, 'exclude each other'],
    [{ backend_type: null, migrated_from_storage: storage }, 'backend_type` is required'],
    [{ migrated_from_storage: { bucket: 'b' } }, /bucket_path.*\n.*access_key_id.*\n.*secret_access_key/],
    [{ migrated_from_storage: { ...storage, driver: 'gcs' } }, 'must be one of `s3`'],
  ])('refuses %j', (more, message) => {
    expect(() => check(more)).toThrow(message);
  });
});

describe('storage', () => {
  const read = (more) => checkSettings({ source: { storage: { ...storage, ...more } } }).source.backend.storage;

  it.each([
    [{}, 'v4'],
    [{ endpoint: 'e' }, 'v2'],
    [{ endpoint: 'e', use_signing_v4: true }, 'v4'],
    [{ use_signing_v2: true, use_signing_v4: true }, 'v2'],
  ])('with %j signs with %s', (more, signature) => expect(read(more).signature).toBe(signature));

  it('ignores region, and says so', () => {
    expect(read({ region: 'eu-west-1' }).region).toBe('us-east-1');
    expect(log()).toContain('Did you mean `region_name`');
  });

  it('is unset when empty', () => {
    expect(check({ storage: {}, migrated_from_storage: { bucket: '' } }).source.backend.migratedFrom).toBeUndefined();
  });
});

describe('get', () => {
  it("reads its keys among a put's", () => {
    const params = { plan_only: 'false', action: 'destroy', output_planfile: true, env: { A: 1 }, var_files: ['x'] };
    expect(getSettings({ source, version, params })).toMatchObject({
      version,
      requireApplied: true,
      afterDestroy: true,
      outputPlanfile: true,
      outputStatefile: false,
      source: { env: { A: '1' } },
    });
    expect(log()).toBe('');
  });

  it.each([
    [{ version, params: { output_module: 'a' } }, /output_module.*root module/],
    [{ version, params: { 'plan-only': false } }, /Did you mean `plan_only`/],
    [{}, /^`version` is required[^\n]*$/],
    [{ version: { serial: '1' } }, /^`version.env_name` is required[^\n]*$/],
    [{ version: { env_name: '../x' } }, /^`version.env_name` has `\/`[^\n]*$/],
    [{ version: { env_name: {} } }, /flat map/],
  ])('refuses %j', (request, message) => {
    expect(() => getSettings({ source, ...request })).toThrow(message);
  });
});

describe('credentials', () => {
  const account = JSON.stringify({ type: 'service_account', private_key: 'line one\nline two' });
  const encryption = 'key_provider "pbkdf2" "main" {\n  passphrase = "correct horse"\n}';

  it.each([
    [
      { backend_config: { access_key: 'a', secret_key: 'b', token: 'c', sse_customer_key: 'd', kms_key_id: 'x' } },
      [...'abcd'],
    ],
    [
      { backend_config: { assume_role_with_web_identity: { web_identity_token: 'a', web_identity_token_file: 'x' } } },
      ['a'],
    ],
    [{ backend_config: { conn_str: 'postgres://u:p%40ss@db/x' } }, ['postgres://u:p%40ss@db/x', 'p%40ss', 'p@ss']],
    [{ backend_config: { conn_str: "host=db password='a b'" } }, ["host=db password='a b'", 'a b']],
    [{ backend_config: { credentials: account, kms_encryption_key: 'x' } }, [account, 'line one\nline two']],
    [{ backend_config: { address: 'https://u:pw@host/x', username: 'u', client_private_key_pem: 'k' } }, ['pw', 'k']],
    [{ backend_config: { sas_token: 'a', client_secret: 'b', key: 'x', secret_suffix: 'x' } }, ['a', 'b']],
    [{ backend_config: { http_auth: 'u:pw' } }, ['u:pw', 'pw']],
    [
      { env: { AWS_SECRET_ACCESS_KEY: '/a', PGPASSWORD: 123456, TF_TOKEN_app_terraform_io: 'c', AWS_REGION: 'x' } },
      ['/a', '123456', 'c'],
    ],
    [{ env: { GOOGLE_APPLICATION_CREDENTIALS: 'keys/a.json', AWS_WEB_IDENTITY_TOKEN_FILE: 'x' } }, []],
    [{ env: { TF_VAR_secret_name: 'x', TF_VAR_user_password: 'a', TF_VAR_secret_profile: 'b' } }, ['a', 'b']],
    [{ env: { TF_ENCRYPTION: encryption } }, ['correct horse']],
    [{ private_key: 'k', migrated_from_storage: storage }, ['AKIAOLD', 'old-secret', 'k']],
  ])('of %j', (more, credentials) => {
    expect(put({}, { backend_type: 'gcs', ...more }).source.credentials).toEqual(credentials);
  });

  it("include those that a put's params replace", () => {
    expect(put({ env: { TOKEN: 'new' } }, { env: { TOKEN: 'old' } }).source.credentials).toEqual(['old', 'new']);
  });
});
