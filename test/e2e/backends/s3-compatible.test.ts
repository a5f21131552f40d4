import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { openBackendBucket } from '../../../src/stores/s3/store.ts';
import type { JsonObject } from '../../../src/formats/json.ts';
import { liveAndDie, namesOf } from '../../support/backend-lifecycle.ts';
import { startCeph, startSeaweed } from '../../support/backend-servers.ts';
import { app } from '../../support/configurations.ts';
import { freshBucket } from '../../support/minio.ts';
import { resource } from '../../support/resource.ts';

describe.each([
  ['Ceph', startCeph],
  ['SeaweedFS', startSeaweed],
])('%s', (_, start) => {
  let server: Awaited<ReturnType<typeof start>>;
  beforeAll(async () => void (server = await start()), 300_000);
  afterAll(() => server.stop());

  test('holds an environment from its first apply to its destroy', async () => {
    const bucket = await freshBucket(server);
    const r = await resource({ files: app, bucket, backendConfig: { skip_s3_checksum: true } });
    await liveAndDie(r, async () => expect(await namesOf(r)).toEqual(['staging']));
    expect((await bucket.list()).map((key) => key.split('/').at(-1)).sort()).toEqual(['index.json', 'record.json']);
  });

  test('lets one of several racing writers win', async () => {
    const config = (await freshBucket(server)).backendConfig() as JsonObject;
    const writers = Array.from({ length: 4 }, () => openBackendBucket(config, {}));
    for (let round = 0; round < 4; round++) {
      const token = (await writers[0]!.get('k', 99))?.token;
      const won = await Promise.all(writers.map((one, n) => one.putIf('k', Buffer.from(`${round}/${n}`), token)));
      expect(won.filter(Boolean)).toHaveLength(1);
      expect((await writers[0]!.get('k', 99))!.body.toString()).toBe(`${round}/${won.indexOf(true)}`);
    }
  });
});
