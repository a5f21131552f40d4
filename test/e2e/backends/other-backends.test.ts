import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { app, oldApp, shown } from '../../support/configurations.ts';
import { startHttpBackend } from '../../support/http-backend.ts';
import { startPostgres } from '../../support/postgres.ts';
import { resource, type ResourceOptions } from '../../support/resource.ts';

let postgres: Awaited<ReturnType<typeof startPostgres>>;
beforeAll(async () => void (postgres = await startPostgres()));
afterAll(() => postgres.stop());

async function onPg(options: ResourceOptions = {}) {
  const schema_name = `s${randomBytes(4).toString('hex')}`;
  const source = { backend_type: 'pg', backend_config: { conn_str: postgres.url, schema_name } };
  const workspaces = () => postgres.query(`select name from ${schema_name}.states where name <> 'default' order by 1`);
  return { ...(await resource({ files: app, ...options, source })), workspaces };
}

async function onHttp(options: ResourceOptions = {}, behaviour = {}) {
  const server = await startHttpBackend(behaviour);
  onTestFinished(server.stop);
  const source = { backend_type: 'http', backend_config: server.config, env_name: 'default' };
  return { ...(await resource({ files: app, ...options, source })), server };
}

describe.each([
  ['pg', 'terraform', onPg, app],
  ['pg', 'opentofu', onPg, app],
  ['pg', 'terraform-0.13', onPg, oldApp],
  ['http', 'terraform', onHttp, app],
  ['http', 'terraform-1.5.7', onHttp, app],
] as const)('%s with %s', (_, engine, on, files) => {
  test('plan then apply, a saved plan, an old version, an outside apply and a destroy', async () => {
    const r = await on({ engine, files });
    expect((await r.check()).reply).toEqual([]);
    const plan = (await r.put({ plan_only: true }, { build: 1 })).reply.version;
    const one = (await r.put({}, { build: 1 })).reply.version;
    expect((await r.get(plan)).json('metadata')).toEqual({ v: 'one' });
    expect((await r.put()).reply.version).toEqual(one);

    await r.put({ plan_only: true, vars: { v: 'two' } });
    const two = (await r.put({ plan_run: true })).reply;
    expect(shown(two).v).toBe('two');
    expect((await r.get(one)).json('metadata')).toEqual({ v: 'one' });
    expect((await r.check(one)).reply).toEqual([one, two.version]);

    await r.laptop(files, 'apply', '-auto-approve', '-var=v=laptop');
    const [, outside] = (await r.check(two.version)).reply;
    expect((await r.get(outside)).json('metadata')).toEqual({ v: 'laptop' });

    const destroy = (await r.put({ action: 'destroy' })).reply.version;
    expect((await r.get(destroy)).json('metadata')).toEqual({});
    expect((await r.check(destroy)).reply).toEqual([destroy]);
  });
});

test('on pg, check creates no workspace, and a destroy leaves only the history', async () => {
  const r = await onPg();
  await r.check();
  expect(r.workspaces()).toBe('');
  await r.put();
  expect(r.workspaces()).toBe('concourse-history-staging\nstaging\n');
  await r.put({ action: 'destroy' });
  expect(r.workspaces()).toBe('concourse-history-staging\n');
  expect((await r.put({ env_name: 'concourse-history-staging' }, { fails: true })).log).toContain('hold the history');
});

test('racing puts on pg all succeed, each with its own outputs', async () => {
  const r = await onPg();
  const values = ['a', 'b', 'c', 'd'];
  const puts = await Promise.all(values.map((v) => r.put({ vars: { v }, lock_timeout: '4m' })));
  expect(puts.map(({ reply }) => shown(reply).v)).toEqual(values);
  const versions = puts.map(({ reply }) => reply.version).sort((a, b) => Number(a.serial) - Number(b.serial));
  expect((await r.check()).reply).toEqual(versions);
});

test('another version of Terraform reads the same state as no new version', async () => {
  const r = await onPg({ engine: 'terraform-1.5.7' });
  const { version } = (await r.put()).reply;
  expect((await r.check(version, { engine: 'terraform' })).reply).toEqual([version]);
});

test('http keeps the history at its own address, and serves default alone', async () => {
  const r = await onHttp();
  await r.put();
  expect([...r.server.states.keys()].sort()).toEqual(['/state/app', '/state/concourse-history-app']);
  expect((await r.put({ env_name: 'staging' }, { fails: true })).log).toContain('has no workspaces');
  expect((await r.put({}, { source: { backend_type: 'local' }, fails: true })).log).toContain('local');
});

test('force_unlock on http releases the named lock and no other', async () => {
  const r = await onHttp();
  await r.put();
  r.server.locks.set('/state/app', JSON.stringify({ ID: 'held-1', Who: 'a@b', Created: new Date().toISOString() }));
  expect((await r.put({ force_unlock: 'other-2' }, { fails: true })).log).toContain('force_unlock: "held-1"');
  await r.put({ force_unlock: 'held-1' });
  expect(r.server.locks.size).toBe(0);
});

test('a server with one state for all paths never has that state overwritten', async () => {
  const r = await onHttp({}, { oneStateForAllPaths: true });
  await r.laptop(app, 'apply', '-auto-approve');
  const state = r.server.states.get('/');
  expect((await r.put({}, { fails: true })).log).toContain('separate state for each path');
  expect(r.server.states.get('/')).toBe(state);
});
