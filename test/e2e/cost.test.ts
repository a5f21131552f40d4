import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { seed, sizes } from '../bench/seed.ts';
import { countStarts } from '../bench/starts.ts';
import { behindProxy, writes } from '../support/faulty.ts';
import { historyKey } from '../support/history.ts';
import { freshBucket } from '../support/minio.ts';
import { startProxy } from '../support/proxy.ts';
import { resource } from '../support/resource.ts';
import { scratchDir } from '../support/scratch.ts';

/** Has a step note its own peak as it ends. `resourceUsage()` would count the test that forked it as well. */
function memoryProbe() {
  const dir = scratchDir('probe', {
    'probe.cjs': `const fs = require('node:fs');
process.on('exit', () => fs.writeFileSync(__dirname + '/status', fs.readFileSync('/proc/self/status')));`,
  });
  return {
    NODE_OPTIONS: `--require "${join(dir, 'probe.cjs')}"`,
    megabytes: () => Number(/^VmHWM:\s*(\d+) kB/m.exec(readFileSync(join(dir, 'status'), 'utf8'))![1]) / 1024,
  };
}

test.for(Object.entries(sizes))('check and get make two reads and start no Terraform: %s', async ([, size]) => {
  const bucket = await freshBucket();
  const version = await seed(bucket, size);
  const proxy = await startProxy();
  onTestFinished(proxy.stop);
  const { env, starts } = countStarts();
  const { NODE_OPTIONS, megabytes } = memoryProbe();
  const r = await resource({ bucket, proxy, env: { ...env, NODE_OPTIONS } });
  const read = (key: string) => `GET /${bucket.name}/${key}`;
  const takeRequests = () => proxy.requests.splice(0).map(({ method, path }) => `${method} ${path}`);
  expect((await bucket.bytes(r.stateKey())).length).toBeGreaterThanOrEqual(size.stateBytes);
  expect(await bucket.list('env:/')).toHaveLength(size.environments);

  for (const asked of [version, undefined]) {
    const { reply } = await r.check(asked);
    expect(reply).toHaveLength(asked ? 1 : size.revisions);
    expect(reply.at(-1)).toEqual(version);
    expect(proxy.requests.find(({ path }) => path.endsWith(r.stateKey()))?.bytesOut).toBeLessThanOrEqual(4096);
    expect(takeRequests().sort()).toEqual([read(historyKey(r)), read(r.stateKey())]);
    expect(megabytes()).toBeLessThan(80);
  }

  expect((await r.get(version)).json('metadata')).toEqual({ v: 'one' });
  expect(takeRequests()).toEqual([read(historyKey(r)), expect.stringMatching(/^GET .*\/record\.json$/)]);
  expect(starts()).toBe(0);
});

test('a put starts Terraform four times, and writes the index twice', async () => {
  const { env, starts } = countStarts();
  const { r, proxy } = await behindProxy();
  await r.put();
  proxy.requests.length = 0;
  await r.put({ vars: { v: 'two' } }, { env });
  // init, plan, show, apply
  expect(starts()).toBe(4);
  expect(proxy.requests.filter(writes('index.json'))).toHaveLength(2);
});

test('the usual steps leave the S3 SDK unloaded', async () => {
  const { r, proxy } = await behindProxy();
  await r.check();
  await r.put({ plan_only: true });
  const { version } = (await r.put({ plan_run: true })).reply;
  await r.get(version);
  const agents = proxy.requests.filter(({ fromEngine }) => !fromEngine).map(({ userAgent }) => userAgent);
  expect([...new Set(agents)]).toEqual(['app/concourse-terraform-resource']);
});
