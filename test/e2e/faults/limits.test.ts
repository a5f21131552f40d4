import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { limits } from '../../../src/limits.ts';
import { app, main, shown } from '../../support/configurations.ts';
import { historyKey, readIndex } from '../../support/history.ts';
import { resource } from '../../support/resource.ts';
import { startStep } from '../../support/step.ts';

const MB = 1024 * 1024;
const capped = { env: { NODE_OPTIONS: '--max-old-space-size=96' }, fails: true };

test('a request that is too large or too deep is refused, under a memory cap', async () => {
  const refusal = async (request: string) => (await startStep('out', request, capped).done).log;
  expect(await refusal(`"${'x'.repeat(limits.requestBytes)}"`)).toContain('larger than the limit of 16 MB');
  expect(await refusal('['.repeat(MB))).toContain('nested deeper than the limit of 100');
});

test('a var file that is too large, too deep or an alias bomb is refused, under a memory cap', async () => {
  const r = await resource({ files: app });
  const bomb = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`).join('\n');
  for (const content of [
    `a: ${'x'.repeat(limits.inputFileBytes)}`,
    `a: ${'['.repeat(5000)}${']'.repeat(5000)}`,
    `a0: &a0 x\n${bomb}`,
  ]) {
    const { log } = await r.put({ var_files: ['v.yml'] }, { ...capped, files: { ...app, 'v.yml': content } });
    expect(log).toMatch(/Error: var_files: v\.yml.*limit/);
  }
});

test('a state, an index and an archive past their limits are refused, under a memory cap', async () => {
  const r = await resource({ files: app });
  const { version } = (await r.put({ plan_only: true })).reply;
  const archive = historyKey(r, `${(await readIndex(r)).entries[0].id}/plan.tgz`);
  await r.bucket.put(archive, gzipSync(Buffer.alloc(limits.planBytes + 1), { level: 1 }));
  expect((await r.put({ plan_run: true }, capped)).log).toContain('larger than the limit of 256 MB');
  await r.bucket.put(r.stateKey(), Buffer.alloc(limits.stateBytes + 1));
  expect((await r.put({}, capped)).log).toContain('larger than the limit of 256 MB');
  await r.bucket.delete(r.stateKey());
  await r.bucket.put(historyKey(r), Buffer.alloc(limits.indexBytes + 1));
  expect((await r.check(version, capped)).log).toContain('larger than the limit of 16 MB');
});

test('a 50 MB state, a plan of over 20 MB and a 5 MB output work', async () => {
  const config = main(`
    resource "terraform_data" "bulk" {
      count            = 10
      triggers_replace = file("blob")
    }
    output "large" { value = file("blob") }`);
  const blob = 'abcdefg '.repeat((5 * MB) / 8 - 1) + 'the end.';
  const r = await resource({ files: { ...config, 'src/blob': blob } });
  const plan = await r.get((await r.put({ plan_only: true })).reply.version, { output_planfile: true });
  expect(plan.file('plan.json').length).toBeGreaterThan(20 * MB);
  const { reply } = await r.put({ plan_run: true });
  const got = await r.get(reply.version, { output_statefile: true });

  expect(got.file('terraform.tfstate').length).toBeGreaterThan(50 * MB);
  expect(got.json('metadata').large === blob && shown(reply).large === blob).toBe(true);
  expect(got.file('summary.md').length).toBeLessThan(60_000);
  expect((await r.check(reply.version)).reply).toEqual([reply.version]);
}, 600_000);
