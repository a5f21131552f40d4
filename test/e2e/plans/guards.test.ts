import { describe, expect, test } from 'vitest';
import { app, main, shown } from '../../support/configurations.ts';
import { kinds, resourcesInState } from '../../support/history.ts';
import { startProxy } from '../../support/proxy.ts';
import { resource } from '../../support/resource.ts';

const pair = main('resource "terraform_data" "a" {}\nresource "terraform_data" "b" {}');

describe.each(['terraform-1.5.7', 'terraform', 'opentofu'] as const)('%s', (engine) => {
  test('protect stops a plan, an apply, a saved plan, a destroy and delete_on_failure', async () => {
    const r = await resource({ engine, files: app });
    await r.put();
    await r.put({ plan_only: true, vars: { v: 'two' } });
    const state = await r.bucket.get(r.stateKey());
    const options = { source: { protect: ['terraform_data.a*'] }, fails: true };
    for (const params of [
      { plan_run: true },
      { plan_only: true, vars: { v: 'two' } },
      { vars: { v: 'two' } },
      { action: 'destroy' },
    ]) {
      expect((await r.put(params, options)).log).toMatch(/Error: protect:[^]*terraform_data\.app/);
    }
    expect(await r.bucket.get(r.stateKey())).toBe(state);

    expect((await r.put({ vars: { fail: true }, delete_on_failure: true }, options)).log).toMatch(
      /failed too: protect:/,
    );
    expect(await resourcesInState(r)).toContain('app');
  });

  test('fail_on_changes fails a plan that changes anything, and keeps the pending plan', async () => {
    const r = await resource({ engine, files: app });
    await r.put();
    await r.put({ plan_only: true, fail_on_changes: true });
    await r.put({ plan_only: true, vars: { v: 'two' } });
    const drifted = await r.put({ plan_only: true, fail_on_changes: true, vars: { v: 'x' } }, { fails: true });
    expect(drifted.log).toMatch(/fail_on_changes.*1 to replace/);
    expect(shown((await r.put({ plan_run: true })).reply).v).toBe('two');
  });

  test('targets, replace and refresh_only reach Terraform', async () => {
    const r = await resource({ engine, files: pair });
    await r.put({ targets: ['terraform_data.a'] });
    expect(await resourcesInState(r)).toEqual(['a']);
    await r.put({ refresh_only: true });
    expect(await resourcesInState(r)).toEqual(['a']);
    const { reply } = await r.put({ replace: ['terraform_data.a'] });
    expect((await r.get(reply.version)).json('summary.json').resources).toMatchObject([
      { address: 'terraform_data.a', action: 'replace' },
      { address: 'terraform_data.b', action: 'create' },
    ]);
  });

  test('a plan with import_files writes no state, and its apply imports', async () => {
    const config = 'resource "terraform_data" "a" {}\noutput "a" { value = terraform_data.a.id }';
    const r = await resource({ engine, files: { ...main(config), 'imports.yml': 'terraform_data.a: 0123${x}' } });
    await r.put({}, { files: main('output "a" { value = "none" }') });
    const state = await r.bucket.get(r.stateKey());
    const plan = await r.put({ plan_only: true, import_files: ['imports.yml'] });
    expect(shown(plan.reply).plan_summary).toContain('1 to import');
    expect(await r.bucket.get(r.stateKey())).toBe(state);
    expect(shown((await r.put({ plan_run: true })).reply).a).toBe('0123${x}');
    expect((await r.put({ import_files: ['imports.yml'] })).log).toContain('Not importing terraform_data.a');
  });

  test('a speculative plan takes no lock, creates no workspace and supersedes nothing', async () => {
    const proxy = await startProxy();
    const r = await resource({ engine, files: app, proxy });
    await r.put({ plan_only: true });
    const since = proxy.requests.length;
    await r.put({ plan_only: true, speculative: true, vars: { v: 'preview' } });
    await r.put({ plan_only: true, speculative: true, env_name: 'pr-1' });
    expect(proxy.requests.slice(since).filter(({ fromEngine, method }) => fromEngine && method === 'PUT')).toEqual([]);
    expect(shown((await r.put({ plan_run: true })).reply).v).toBe('one');
    await proxy.stop();
  });
});

test('delete_on_failure destroys after a failed apply, and after nothing else', async () => {
  const r = await resource({ files: app, source: { delete_on_failure: true } });
  await r.put();
  await r.put({}, { files: main('this is not HCL'), fails: true });
  await r.put({ vars: { fail: 'neither' } }, { fails: true });
  expect(await resourcesInState(r)).toEqual(['app']);

  expect((await r.put({ vars: { fail: true } }, { fails: true })).log).toContain('has destroyed the environment');
  expect(await r.bucket.list('env:/')).toEqual([]);
  expect(await kinds(r)).toEqual(['apply', 'failed', 'destroy']);
});

test('a -target in TF_CLI_ARGS_apply limits a direct apply', async () => {
  const r = await resource({ files: pair });
  await r.put({ env: { TF_CLI_ARGS_apply: '-auto-approve -target=terraform_data.b' } });
  expect(await resourcesInState(r)).toEqual(['b']);
});
