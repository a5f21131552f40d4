import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { app, main, shown } from '../../support/configurations.ts';
import { run } from '../../support/process.ts';
import { resource, type Resource } from '../../support/resource.ts';
import { engines, toolEnv } from '../../support/tools.ts';

/** An environment as the old resource leaves it: a plain state, and no history. */
async function oldEnvironment() {
  const r = await resource({ files: app });
  await r.laptop(app, 'apply', '-auto-approve');
  const { serial, lineage } = JSON.parse(await r.bucket.get(r.stateKey()));
  return { r, version: { serial: String(serial), env_name: 'staging', lineage } };
}

/** A pending plan as it stores one: two outputs of the workspace `<env>-plan`. */
async function oldPlan(r: Resource, v: string) {
  const { dir } = await r.laptop(app, 'plan', '-out=plan', `-var=v=${v}`);
  const plan = readFileSync(`${dir}/plan`);
  const json = await run(engines.terraform.binary, ['show', '-json', 'plan'], { cwd: dir, env: toolEnv() });
  const contents = {
    plan_content: plan.toString('base64'),
    plan_content_json: gzipSync(json.stdout).toString('base64'),
  };
  const outputs = Object.entries(contents).map(([name, value]) => [name, { value, type: 'string', sensitive: true }]);
  const resources = Object.entries(contents).map(([name, desired]) => ({
    mode: 'managed',
    type: 'stateful_string',
    name,
    provider: 'provider["github.com/ashald/stateful"]',
    instances: [{ schema_version: 0, attributes: { id: name, desired } }],
  }));
  const state = {
    version: 4,
    terraform_version: '1.5.7',
    serial: 2,
    lineage: 'plan',
    outputs: Object.fromEntries(outputs),
    resources,
  };
  await r.bucket.put(r.stateKey('staging-plan'), JSON.stringify(state));
  return {
    serial: '',
    env_name: 'staging',
    plan_only: 'true',
    plan_checksum: createHash('sha256').update(plan).digest('hex'),
  };
}

test('switching lists the version that Concourse has, and serves it', async () => {
  const { r, version } = await oldEnvironment();
  expect((await r.check()).reply).toEqual([version]);
  expect((await r.check(version)).reply).toEqual([version]);
  const got = await r.get(version, { output_statefile: true });
  expect(got.reply.version).toEqual(version);
  expect(got.json('metadata')).toEqual({ v: 'one' });
  expect(got.json('terraform.tfstate').lineage).toBe(version.lineage);
  expect(await r.bucket.list()).toEqual([r.stateKey()]);

  const destroyed = { serial: '', env_name: 'gone' };
  expect((await r.get(destroyed, { action: 'destroy' })).json('metadata')).toEqual({});
  expect((await r.get({ ...version, env_name: 'gone' }, {}, { fails: true })).log).toContain('has no state');
});

test('its pending plan is shown, applied and cleaned up', async () => {
  const { r, version } = await oldEnvironment();
  const plan = await oldPlan(r, 'two');
  expect((await r.check(plan)).reply).toEqual([plan, version]);
  expect((await r.check()).reply).toEqual([plan, version]);
  const got = await r.get(plan, { output_planfile: true });
  expect(got.json('metadata')).toEqual({ v: 'one' });
  expect(got.json('summary.json').counts.replace).toBe(1);
  expect(got.json('plan.json').variables.v.value).toBe('two');
  await r.get(plan, { plan_only: false }, { fails: true });

  const files = { ...app, 'version.json': JSON.stringify({ ...plan, plan_checksum: 'another' }) };
  const another = await r.put({ plan_run: true, plan_version_file: 'version.json' }, { files, fails: true });
  expect(another.log).toContain('is missing');
  expect(shown((await r.put({ plan_run: true })).reply).v).toBe('two');
  expect(await r.bucket.list('env:/')).toEqual([r.stateKey()]);
  expect((await r.get(plan, { plan_only: false })).json('metadata')).toEqual({ v: 'two' });
});

test('a real environment named like a plan is never touched', async () => {
  const r = await resource({ files: app });
  const real = main('resource "terraform_data" "a" {}\noutput "plan_content" { value = base64encode("PK") }');
  await r.put({ env_name: 'staging-plan' }, { files: real });
  const state = await r.bucket.get(r.stateKey('staging-plan'));
  expect((await r.put({ plan_run: true }, { fails: true })).log).toContain('has no saved plan');
  await r.put();
  await r.put({ action: 'destroy' });
  expect(await r.bucket.get(r.stateKey('staging-plan'))).toBe(state);
});
