import pMap from 'p-map';
import { expect, test } from 'vitest';
import { namesOf } from '../../support/backend-lifecycle.ts';
import { freshBucket } from '../../support/minio.ts';

async function listed(keys: string[], settings: object) {
  const bucket = await freshBucket();
  await pMap(keys, (key) => bucket.put(key, key.includes('empty') ? Buffer.alloc(0) : '{}'), { concurrency: 16 });
  const backend_config = { ...bucket.backendConfig(), key: 'app/state', ...settings };
  return namesOf({ source: { backend_type: 's3', backend_config, env_name: 'any' } });
}

const around = (folder: string) =>
  ['a/app/state', 'a/app/state.tflock', 'b/other/state', 'c/d/app/state', 'empty/app/state', 'z/app/state'].map(
    (key) => folder + key,
  );

test.each([
  [undefined, 'env:/'],
  ['teams/one', 'teams/one/'],
  ['', ''],
])('with the prefix %j, the environments are those that have a state under this key', async (prefix, folder) => {
  const history = [`concourse-history/${folder}gone/app/state/index.json`, 'concourse-history/app/state/index.json'];
  const settings = { workspace_key_prefix: prefix };
  expect(await listed([...around(folder), ...history], settings)).toEqual(['a', 'z']);
  expect(await listed(['app/state', `${folder}a/app/state`], settings)).toEqual(['a', 'default']);
});
