import { expect, test } from 'vitest';
import { stateKey } from '../../../src/stores/s3/settings.ts';

test.each([
  [{ key: 'a/b.tfstate' }, 'staging', 'env:/staging/a/b.tfstate'],
  [{ key: 'a/b.tfstate', workspace_key_prefix: 'envs' }, 'default', 'a/b.tfstate'],
  [{ key: 'k', workspace_key_prefix: 'team/envs' }, 'staging', 'team/envs/staging/k'],
  [{ key: 'k', workspace_key_prefix: '' }, 'staging', 'staging/k'],
  [{ key: 'k', workspace_key_prefix: null }, 'staging', 'env:/staging/k'],
  [{ key: './a//b/../k', workspace_key_prefix: './envs' }, 'staging', 'envs/staging/a/k'],
  [{ key: 'a//k' }, 'default', 'a/k'],
  [{ key: 7, workspace_key_prefix: 2024 }, 'Default', '2024/Default/7'],
])('%j in %s', (config, name, key) => {
  expect(stateKey(config, name)).toBe(key);
});

test('a missing key is named', () => {
  expect(() => stateKey({}, 'staging')).toThrow('backend_config.key is missing');
});
