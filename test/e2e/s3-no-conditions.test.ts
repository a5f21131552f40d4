import { expect, test } from 'vitest';
import type { Action } from '../support/proxy.ts';
import { resource } from '../support/resource.ts';
import { files, record } from '../support/s3-round-trip.ts';

const conditions = ['if-match', 'if-none-match'];

test.each<[string, Action]>([
  ['ignores conditions', { strip: conditions }],
  ['answers conditions with 501', { status: 501 }],
])('a store that %s keeps versions in order', async (_, action) => {
  let conditional = 0;
  const proxy = await record(undefined, ({ method, headers }) => {
    if (method !== 'PUT' || !conditions.some((name) => name in headers)) return false;
    conditional++;
    return action;
  });
  // Terraform's own lock file needs conditions.
  const r = await resource({ files, proxy, backendConfig: { use_lockfile: undefined } });

  const first = (await r.put()).reply.version;
  await r.put({ plan_only: true, vars: { word: 'again' } });
  const second = (await r.put({ plan_run: true })).reply.version;

  expect((await r.check(first)).reply).toEqual([first, second]);
  expect((await r.get(first)).json('metadata')).toEqual({ word: 'hello' });
  expect((await r.get(second)).json('metadata')).toEqual({ word: 'again' });
  expect(conditional).toBeGreaterThan(0);
});
