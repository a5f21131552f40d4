import { expect, test } from 'vitest';
import { spellFor } from '../../../src/stores/s3/workspace.ts';
import type { JsonObject } from '../../../src/formats/json.ts';

const spell = (config: JsonObject, release: string) => {
  const [name, version] = release.split(' ');
  return spellFor(config, { name, version: version!.split('.').map(Number) } as Parameters<typeof spellFor>[1]);
};

const old = {
  bucket: 'b',
  endpoint: 'https://s3.example.com',
  sts_endpoint: 'https://sts.example.com',
  iam_endpoint: 'https://iam.example.com',
  dynamodb_endpoint: 'https://db.example.com',
  force_path_style: true,
  shared_credentials_file: '/keys',
  role_arn: 'arn',
  session_name: 'ci',
  external_id: 'id',
  assume_role_duration_seconds: 5400,
  assume_role_policy: '{}',
  assume_role_policy_arns: ['p'],
  assume_role_tags: { team: 'a' },
  assume_role_transitive_tag_keys: ['team'],
};
const role = { role_arn: 'arn', session_name: 'ci', external_id: 'id', duration: '5400s', policy: '{}' };
const modern = {
  bucket: 'b',
  endpoints: { s3: old.endpoint, sts: old.sts_endpoint, iam: old.iam_endpoint, dynamodb: old.dynamodb_endpoint },
  use_path_style: true,
  shared_credentials_files: ['/keys'],
  assume_role: { ...role, policy_arns: ['p'], tags: { team: 'a' }, transitive_tag_keys: ['team'] },
};

test.each([
  ['terraform 1.15.5', modern],
  ['terraform 1.6.0', modern],
  ['opentofu 1.11.5', modern],
  ['terraform 1.5.7', old],
  ['terraform 0.13.0', old],
])('%s gets its own spelling from either', (release, expected) => {
  expect(spell(old, release)).toEqual(expected);
  expect(spell(modern, release)).toEqual(expected);
});

test.each<[string, JsonObject, JsonObject]>([
  ['terraform 1.15.5', { encrypt: 'True', force_path_style: 'false' }, { encrypt: true, use_path_style: false }],
  ['terraform 1.15.5', { endpoint: 's3.example.com:9000' }, { endpoints: { s3: 'https://s3.example.com:9000' } }],
  ['terraform 1.15.5', { role_arn: '', session_name: 'ci', endpoint: '', kms_key_id: null }, {}],
  ['terraform 1.15.5', { workspace_key_prefix: '', https_proxy: '' }, { workspace_key_prefix: '', https_proxy: '' }],
  ['terraform 1.15.5', { lock_table: 't', skip_get_ec2_platforms: true }, { dynamodb_table: 't' }],
  ['terraform 1.15.5', { endpoint: 'http://a', endpoints: { s3: 'http://b' } }, { endpoints: { s3: 'http://b' } }],
  ['terraform 1.15.5', { buckit: 'b', constructor: 'c' }, { buckit: 'b', constructor: 'c' }],
  ['terraform 1.6.2', { skip_s3_checksum: true, skip_requesting_account_id: 1 }, { skip_requesting_account_id: true }],
  ['terraform 1.5.7', { skip_s3_checksum: true, skip_requesting_account_id: true, use_lockfile: 'false' }, {}],
  [
    'terraform 1.5.7',
    { assume_role: { role_arn: 'a', duration: '1h30m' } },
    { role_arn: 'a', assume_role_duration_seconds: 5400 },
  ],
])('%s: %j', (release, config, expected) => {
  expect(spell(config, release)).toEqual(expected);
});

test.each<[string, JsonObject, string]>([
  [
    'terraform 1.9.8',
    { use_lockfile: true },
    'use_lockfile. Remove it, or use an image with Terraform 1.10.0 or later',
  ],
  ['terraform 1.5.7', { custom_ca_bundle: '/ca' }, 'custom_ca_bundle. Set AWS_CA_BUNDLE in env instead'],
  ['terraform 1.5.7', { shared_credentials_files: ['a', 'b'] }, 'backend_config.shared_credentials_files'],
  ['terraform 1.5.7', { assume_role: { role_arn: 'a', source_identity: 'me' } }, 'assume_role.source_identity'],
  ['opentofu 1.11.5', { assume_role: { role_arn: 'a', source_identity: 'me' } }, 'OpenTofu 1.11.5 cannot honour'],
  ['terraform 0.12.31', { role_arn: 'a', assume_role_tags: { a: 'b' } }, 'backend_config.assume_role_tags'],
  ['terraform 1.15.5', { state_tags: { a: 'b' } }, 'backend_config.state_tags. Remove it.'],
  ['terraform 1.15.5', { encrypt: 'yes' }, 'backend_config.encrypt must be true or false'],
  ['terraform 1.15.5', { assume_role: 'arn' }, 'backend_config.assume_role must be a map'],
  ['terraform 1.5.7', { assume_role: { role_arn: 'a', duration: '1 hour' } }, 'duration must be a duration'],
])('%s refuses %j', (release, config, message) => {
  expect(() => spell(config, release)).toThrow(message);
});
