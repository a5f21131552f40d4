import { expect, test } from 'vitest';
import { app, main, shown } from '../../support/configurations.ts';
import { historyKey, kinds } from '../../support/history.ts';
import { resource } from '../../support/resource.ts';

test('check lists applies in order; a no-op, a plan and a failure add nothing', async () => {
  const r = await resource({ files: app });
  expect((await r.check()).reply).toEqual([]);
  const firstPlan = (await r.put({ plan_only: true })).reply.version;
  expect((await r.check()).reply).toEqual([]);
  const one = (await r.put()).reply.version;
  const two = (await r.put({ vars: { v: 'two' } })).reply.version;
  await r.put({ vars: { v: 'two' } });
  const plan = (await r.put({ plan_only: true, vars: { v: 'x' } })).reply.version;
  await r.put({ vars: { v: 'x', fail: true } }, { fails: true });

  expect(await kinds(r)).toEqual(['plan', 'apply', 'apply', 'plan', 'failed']);
  expect((await r.check(one)).reply).toEqual([one, two]);
  expect((await r.check(two)).reply).toEqual([two]);
  expect((await r.check(plan)).reply).toEqual([plan]);
  expect((await r.check()).reply).toEqual([firstPlan, one, plan, two]);
  expect((await r.check({ ...one, revision: '99-abcdef' })).reply).toEqual([two]);
  expect((await r.check(firstPlan, { source: { check_for: ['plan'] } })).reply).toEqual([firstPlan, plan]);
  expect((await r.check(one, { source: { env_name: undefined } })).reply).toEqual([one, two]);
  expect((await r.check(undefined, { source: { env_name: undefined } })).reply).toEqual([]);
});

test('an apply from a laptop and a rollback are listed last; a copy of the same state is not', async () => {
  const r = await resource({ files: app });
  const one = (await r.put()).reply.version;
  const stateOne = await r.bucket.get(r.stateKey());

  await r.laptop(app, 'apply', '-auto-approve', '-var=v=laptop');
  const { serial, lineage } = JSON.parse(await r.bucket.get(r.stateKey()));
  const outside = { env_name: 'staging', serial: String(serial), lineage };
  expect((await r.check(one)).reply).toEqual([one, outside]);
  expect((await r.check(outside)).reply).toEqual([outside]);
  expect((await r.get(outside)).json('metadata')).toEqual({ v: 'laptop' });

  const two = (await r.put({ vars: { v: 'laptop' } })).reply.version;
  expect((await r.check(outside)).reply).toEqual([two]);

  // Another content under the serial of the last apply.
  await r.bucket.put(r.stateKey(), stateOne.replace(/"serial": \d+/, `"serial": ${two.serial}`));
  expect((await r.check(two)).reply).toEqual([two, { env_name: 'staging', serial: two.serial, lineage }]);
  await r.bucket.put(r.stateKey(), stateOne);
  expect((await r.check(two)).reply).toEqual([two, { env_name: 'staging', serial: one.serial, lineage }]);
  expect(shown((await r.get(outside)).reply).note).toContain('moved on');
});

test('a state with a new ETag and the same content is no new version', async () => {
  const r = await resource({ files: app });
  const one = (await r.put()).reply.version;
  const index = JSON.parse(await r.bucket.get(historyKey(r)));
  await r.bucket.put(historyKey(r), JSON.stringify({ ...index, state: { ...index.state, tag: '"before-a-copy"' } }));
  expect((await r.check(one)).reply).toEqual([one]);
});

test('a no-op that only refreshes a data source returns the same version', async () => {
  const config = 'data "local_file" "token" { filename = "token" }\noutput "o" { value = 1 }';
  const r = await resource();
  const one = (await r.put({}, { files: { ...main(config), 'src/token': 'first' } })).reply.version;
  expect((await r.put({}, { files: { ...main(config), 'src/token': 'second' } })).reply.version).toEqual(one);
  expect(await r.bucket.get(r.stateKey())).toContain('second');
  expect((await r.check(one)).reply).toEqual([one]);
});

test('a destroyed and recreated environment is new, and its old outputs are gone', async () => {
  const r = await resource({ files: app });
  const one = (await r.put({ vars: { v: 'first-life' } })).reply.version;
  const destroy = (await r.put({ action: 'destroy' })).reply.version;
  expect(await r.bucket.list('env:/')).toEqual([]);
  expect((await r.bucket.list()).filter((key) => key.endsWith('record.json'))).toHaveLength(1);
  expect((await r.check(one)).reply).toEqual([]);
  expect((await r.check(one, { source: { check_for: ['destroy'] } })).reply).toEqual([destroy]);
  expect((await r.get(one, {}, { fails: true })).log).toContain('was destroyed');

  const again = (await r.put({ vars: { v: 'first-life' } })).reply.version;
  expect(again.lineage).not.toBe(one.lineage);
  expect((await r.check(destroy)).reply).toEqual([destroy, again]);
  expect((await r.check()).reply).toEqual([destroy, again]);
});

test('history.keep prunes, but spares the last apply and the pending plan', async () => {
  const r = await resource({ files: app, source: { history: { keep: 1, prefix: 'elsewhere' } } });
  const one = (await r.put()).reply.version;
  const two = (await r.put({ vars: { v: 'two' } })).reply.version;
  const plan = (await r.put({ plan_only: true, vars: { v: 'three' } })).reply.version;
  const preview = (await r.put({ plan_only: true, speculative: true })).reply.version;

  expect((await r.check()).reply).toEqual([plan, preview, two]);
  expect((await r.bucket.list('elsewhere/')).filter((key) => key.endsWith('record.json'))).toHaveLength(3);
  expect((await r.get(one, {}, { fails: true })).log).toContain('history.keep');
  expect(shown((await r.put({ plan_run: true })).reply).v).toBe('three');
});
