import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { run } from '../../support/process.ts';
import { resource } from '../../support/resource.ts';
import { repoRoot } from '../../support/scratch.ts';
import { toolEnv } from '../../support/tools.ts';

// A bucket as release 1.0.0 wrote it with Terraform 1.5.7, each object in base64. It is never rewritten: every later
// release must open it.
const fixture = (name: string) => JSON.parse(readFileSync(`${repoRoot}/test/fixtures/history-1/${name}.json`, 'utf8'));
const { destroy, firstPlan, one, two, preview, pending } = fixture('versions');

async function restored() {
  const r = await resource({ engine: 'terraform-1.5.7', files: { 'src/main.tf': fixture('configuration') } });
  for (const [key, body] of Object.entries<string>(fixture('bucket')))
    await r.bucket.put(key, Buffer.from(body, 'base64'));
  return r;
}

test('a history of format 1 is listed and fetched, and its pending plan applies', async () => {
  const r = await restored();
  expect((await r.check()).reply).toEqual([destroy, firstPlan, one, preview, pending, two]);
  const outputs = async (version) => (await r.get(version)).json('metadata');
  expect(await Promise.all([destroy, firstPlan, one, two, pending].map(outputs))).toEqual([
    {},
    { v: 'one' },
    { v: 'one' },
    { v: 'two' },
    { v: 'two' },
  ]);
  const plan = await r.get(pending, { output_planfile: true });
  expect([plan.json('summary.json').changed, plan.json('plan.json').variables.v.value]).toEqual([true, 'three']);

  const three = (await r.put({ plan_run: true })).reply.version;
  expect(await outputs(pending)).toEqual({ v: 'three' });
  expect((await r.check(two)).reply).toEqual([two, three]);
});

test('the history command shows it as a table', async () => {
  const { source } = await restored();
  const input = JSON.stringify({ source: { ...source, env_name: undefined } });
  const { stdout } = await run(`${repoRoot}/bin/terraform-resource`, ['history', 'staging'], { env: toolEnv(), input });
  const rows = stdout
    .trim()
    .split('\n')
    .map((line) => line.split(/ {2,}/));
  expect(rows.map(([, kind]) => kind).join()).toBe(
    'KIND,apply,destroy,plan,apply,failed,apply,plan (speculative),plan (pending)',
  );
  expect(rows[4]).toEqual([
    one.revision,
    'apply',
    expect.stringMatching(/^20.*Z$/),
    'infrastructure/deploy #3',
    '1 to add, 1 output change',
    'https://ci.example.com/builds/3',
  ]);
});
