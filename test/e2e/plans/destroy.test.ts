import { describe, expect, test } from 'vitest';
import { app, main } from '../../support/configurations.ts';
import { resourcesInState } from '../../support/history.ts';
import { resource } from '../../support/resource.ts';

// `first` is destroyed before `last`, whose destroy fails while the file `stuck` exists.
const halting = main(`
  resource "terraform_data" "last" {
    provisioner "local-exec" {
      when    = destroy
      command = "test ! -e stuck"
    }
  }
  resource "terraform_data" "first" {
    for_each   = toset(["a"])
    input      = { name = "x" }
    depends_on = [terraform_data.last]
  }
  resource "terraform_data" "counted" {
    count      = 1
    depends_on = [terraform_data.last]
  }
  locals { name = terraform_data.first["a"].output.name }
  output "name" { value = upper(local.name) }
  output "id" { value = terraform_data.counted[0].id }`);

describe.each(['terraform-1.5.7', 'terraform', 'opentofu'] as const)('%s', (engine) => {
  test('a destroy plan destroys nothing, and is applied only with action: destroy', async () => {
    const r = await resource({ engine, files: app });
    await r.put();
    const plan = (await r.put({ plan_only: true, action: 'destroy' })).reply.version;
    const pending = await r.get(plan);
    expect(pending.json('summary.json').counts).toMatchObject({ add: 0, destroy: 1 });
    expect(pending.json('metadata')).toEqual({ v: 'one' });
    expect((await r.put({ plan_run: true }, { fails: true })).log).toContain('add action: destroy');
    expect(await resourcesInState(r)).toEqual(['app']);

    const destroy = (await r.put({ plan_run: true, action: 'destroy' })).reply.version;
    expect(await r.bucket.list('env:/')).toEqual([]);
    expect((await r.get(plan, { plan_only: false })).json('metadata')).toEqual({});
    expect((await r.put({ plan_run: true, action: 'destroy' })).reply.version).toEqual(destroy);
  });

  test('a destroy that stopped half-way, with outputs of resources that are gone, can be planned and finished', async () => {
    const r = await resource({ engine, files: halting });
    await r.put();
    await r.put({ action: 'destroy' }, { files: { ...halting, 'src/stuck': '' }, fails: true });
    expect(await resourcesInState(r)).toEqual(['last']);
    await r.put({ plan_only: true, action: 'destroy' });
    await r.put({ plan_run: true, action: 'destroy' });
    expect(await r.bucket.list('env:/')).toEqual([]);
  });

  test('a destroy works when a resource was deleted outside Terraform', async () => {
    const files = main(`
      resource "local_file" "f" {
        count    = 1
        filename = "made"
        content  = "x"
      }
      resource "terraform_data" "a" { input = local_file.f[0].id }
      output "id" { value = local_file.f[0].id }`);
    const r = await resource({ engine, files });
    await r.put();
    expect((await r.put({ action: 'destroy' })).reply.version.action).toBe('destroy');
    expect(await r.bucket.list('env:/')).toEqual([]);
  });

  test('default is emptied, never deleted; an absent environment only warns', async () => {
    const r = await resource({ engine, files: app, source: { env_name: 'default' } });
    await r.put();
    const destroy = (await r.put({ action: 'destroy' })).reply.version;
    expect(await resourcesInState(r)).toEqual([]);
    expect((await r.check(destroy)).reply).toEqual([destroy]);

    for (const params of [{}, { plan_only: true }, { plan_run: true }]) {
      expect((await r.put({ ...params, action: 'destroy', env_name: 'absent' })).log).toContain('nothing to destroy');
    }
    expect(await r.bucket.list('env:/')).toEqual([]);
  });
});

test('a destroy with targets leaves the environment', async () => {
  const r = await resource({ files: halting });
  await r.put();
  const { reply } = await r.put({ action: 'destroy', targets: ['terraform_data.counted'] });
  expect(reply.version.action).toBeUndefined();
  expect(await resourcesInState(r)).toEqual(['first', 'last']);
});
