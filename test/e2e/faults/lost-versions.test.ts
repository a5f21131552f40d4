import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { skewedClock } from '../../support/clock.ts';
import { app, main, shown, slow, WAITING } from '../../support/configurations.ts';
import { behindProxy, killAfter, recover, writes } from '../../support/faulty.ts';
import { historyKey, kinds, readIndex } from '../../support/history.ts';
import { gate, type Seen } from '../../support/proxy.ts';
import { resource } from '../../support/resource.ts';
import { scratchDir } from '../../support/scratch.ts';

const unlocks = ({ method, path }: Seen) => method === 'DELETE' && path.endsWith('.tflock');

test('a put outlasts an outage that begins when plan_run has applied', async () => {
  const { r, proxy } = await behindProxy();
  await r.put();
  const plan = (await r.put({ plan_only: true, vars: { v: 'two' } })).reply.version;
  let until = 0;
  proxy.rule = (request) => {
    if (Date.now() < until) return { status: 503 };
    if (unlocks(request)) until = Date.now() + 7000;
  };
  expect((await r.put({ plan_run: true })).log).toContain('could not be recorded; trying again');
  expect((await r.get(plan)).json('metadata')).toEqual({ v: 'two' });
});

test.each(['killed', 'denied'])('the next put finishes the record of a plan_run that was %s', async (how) => {
  const { r, proxy } = await behindProxy();
  const one = (await r.put()).reply.version;
  const plan = (await r.put({ plan_only: true, vars: { v: 'two' } })).reply.version;
  if (how === 'killed') await killAfter(r, proxy, { plan_run: true }, unlocks, { build: 7 });
  else {
    proxy.rule = (request) => writes('record.json')(request) && { status: 403 };
    expect((await r.put({ plan_run: true }, { build: 7, fails: true })).log).toContain('the next put finishes');
    proxy.rule = () => {};
  }

  const { reply } = await r.put({ plan_run: true });
  expect(shown(reply)).toMatchObject({ v: 'two', plan: plan.revision, build_url: expect.stringMatching(/\/7$/) });
  expect((await r.get(plan)).json('metadata')).toEqual({ v: 'two' });
  expect((await r.check(one)).reply).toEqual([one, reply.version]);
  expect((await readIndex(r)).marks).toEqual([]);
  expect((await r.bucket.list(historyKey(r, ''))).join()).not.toContain('draft');
});

test('the next put finishes the record of a destroy, which purges what came before', async () => {
  const { r, proxy } = await behindProxy();
  const one = (await r.put()).reply.version;
  await killAfter(r, proxy, { action: 'destroy' }, writes('record.json'));
  await r.put({ vars: { v: 'two' } });
  expect(await kinds(r)).toEqual(['apply', 'destroy', 'apply']);
  expect((await r.get(one, {}, { fails: true })).log).toContain('was destroyed');
});

test('an apply that was killed half-way is not recorded as done', async () => {
  const { r } = await behindProxy({ files: slow });
  const killed = r.startPut();
  await killed.waitForLog(WAITING);
  killed.killAll('SIGKILL');
  await killed.done;
  const state = JSON.parse(await r.bucket.get(r.stateKey()));
  const made = {
    mode: 'managed',
    type: 'terraform_data',
    name: 'made',
    provider: 'provider["terraform.io/builtin/terraform"]',
  };
  const resources = [{ ...made, instances: [{ schema_version: 0, attributes: { id: 'a' } }] }];
  await r.bucket.put(r.stateKey(), JSON.stringify({ ...state, serial: 2, resources }));
  await recover(r, { plan_only: true });
  expect(await kinds(r)).not.toContain('apply');
});

test.each([
  ['its record', writes('record.json')],
  [
    'its read of the state',
    ({ method, path, fromEngine }: Seen) => method === 'GET' && !fromEngine && path.endsWith('.tfstate'),
  ],
])('a destroy that is held up at %s spares an environment that is made anew meanwhile', async (_, isHeld) => {
  const { r, proxy } = await behindProxy();
  await r.put();
  const { released, release } = gate();
  const destroy = r.startPut({ action: 'destroy' });
  let held: Seen | undefined;
  proxy.rule = (request) =>
    !held &&
    destroy.log().includes('Destruction complete') &&
    isHeld(request) &&
    ((held = request), { hold: released });
  await proxy.waitFor((request) => request === held);
  const two = (await r.put({ vars: { v: 'two' } })).reply.version;
  release();
  expect((await destroy.done).reply.version.action).toBe('destroy');
  expect((await r.get(two)).json('metadata')).toEqual({ v: 'two' });
  expect((await r.check()).reply.at(-1)).toEqual(two);
  expect(JSON.parse(await r.bucket.get(r.stateKey())).outputs.v.value).toBe('two');
});

test('previews evict nothing but previews', async () => {
  const r = await resource({ files: app, source: { history: { keep: 2 } } });
  const one = (await r.put()).reply.version;
  await r.put({ vars: { v: 'two' } });
  const previews = [];
  for (const v of 'abc')
    previews.push((await r.put({ plan_only: true, speculative: true, vars: { v } })).reply.version);
  expect((await r.get(one)).json('metadata')).toEqual({ v: 'one' });
  expect((await r.get(previews[0]!, {}, { fails: true })).log).toContain('pruned');
});

test.each([-120, 120])('with storage, a put whose clock is off by %i s holds off another', async (seconds) => {
  const ledger = `${scratchDir('ledger', { created: '' })}/created`;
  const r = await resource({
    files: main(`resource "terraform_data" "once" {
      provisioner "local-exec" { command = "echo made >> ${ledger}; echo waiting; until [ -e ${ledger}.go ]; do sleep 0.1; done" }
    }`),
  });
  const { endpoint, accessKey: access_key_id, secretKey: secret_access_key } = r.bucket.server;
  const storage = {
    bucket: r.bucket.name,
    bucket_path: 'old',
    endpoint,
    access_key_id,
    secret_access_key,
    use_signing_v4: true,
  };
  const source = { backend_type: undefined, backend_config: undefined, storage };
  const first = r.startPut({}, { source, env: skewedClock(seconds) });
  await first.waitForLog(WAITING);
  const second = r.startPut({}, { source, env: skewedClock(-seconds) });
  await second.waitForLog('Waiting for');
  writeFileSync(`${ledger}.go`, '');
  expect([(await first.done).code, (await second.done).code]).toEqual([0, 0]);
  expect(readFileSync(ledger, 'utf8')).toBe('made\n');
});
