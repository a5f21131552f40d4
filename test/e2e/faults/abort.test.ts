import { writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { main, slow, WAITING } from '../../support/configurations.ts';
import { behindProxy } from '../../support/faulty.ts';
import { kinds, readIndex, resourcesInState } from '../../support/history.ts';
import type { Resource } from '../../support/resource.ts';
import { scratchDir } from '../../support/scratch.ts';
import type { RunningStep } from '../../support/step.ts';
import { engines, toolEnv } from '../../support/tools.ts';

/** Aborts as Concourse does: SIGKILL follows after 10 seconds. */
async function abort(step: RunningStep<unknown>, runtime: 'containerd' | 'guardian') {
  let signals = 0;
  const signal = () => {
    signals++;
    return runtime === 'guardian' ? step.killAll() : step.kill();
  };
  signal();
  const again = runtime === 'guardian' ? setInterval(signal, 1000) : undefined;
  const kill = setTimeout(() => step.killAll('SIGKILL'), 10_000);
  const result = await step.done;
  clearInterval(again);
  clearTimeout(kill);
  return { ...result, signals };
}

async function expectWoundDown(r: Resource, { code, log }) {
  expect(code, log).toBe(1);
  expect(log).toContain('Error: The step was aborted.');
  expect(await resourcesInState(r)).toContain('made');
  expect(await r.bucket.list('env:/')).toEqual([r.stateKey()]);
  expect(await kinds(r)).toEqual(['failed']);
  expect((await readIndex(r)).marks).toEqual([]);
  expect((await r.check()).reply).toEqual([]);
}

describe.each(['terraform', 'terraform-1.5.7', 'opentofu'] as const)('%s', (engine) => {
  test.each(['containerd', 'guardian'] as const)(
    'an abort under %s is one interrupt, and loses nothing',
    async (runtime) => {
      const { r } = await behindProxy({ engine, files: slow });
      const put = r.startPut({ delete_on_failure: true });
      await put.waitForLog(WAITING);
      const result = await abort(put, runtime);
      expect(result.log.match(/Interrupt received/g)).toHaveLength(1);
      expect(result.log).not.toContain('delete_on_failure');
      // Nothing can keep Guardian's next round from Terraform, so only one that we added counts.
      if (result.signals === 1) expect(result.log).not.toContain('Two interrupts');
      await expectWoundDown(r, result);
    },
  );
});

test('under Guardian, a store so slow that Terraform is signalled again still gets the state', async () => {
  const { r, proxy } = await behindProxy({ files: slow });
  const put = r.startPut();
  await put.waitForLog(WAITING);
  proxy.rule = ({ fromEngine, method }) => fromEngine && method === 'PUT' && { delay: 1100 };
  await expectWoundDown(r, await abort(put, 'guardian'));
});

test('an abort while planning changes nothing and frees the lock', async () => {
  const { r, proxy } = await behindProxy({ files: main('resource "terraform_data" "a" {}') });
  await r.put();
  const state = await r.bucket.get(r.stateKey());
  const since = proxy.requests.length;
  proxy.rule = ({ path, method }) => method === 'PUT' && path.endsWith('.tflock') && { delay: 1500 };
  const put = r.startPut({ replace: ['terraform_data.a'] });
  await proxy.waitFor(({ index, path }) => index >= since && path.endsWith('.tflock'));
  expect((await abort(put, 'containerd')).code).toBe(1);
  expect(await r.bucket.list('env:/')).toEqual([r.stateKey()]);
  expect(await r.bucket.get(r.stateKey())).toBe(state);
  expect(await kinds(r)).toEqual(['apply', 'failed']);
});

test('an engine that is still busy shortly before the kill gets a second interrupt', async () => {
  // No real resource ignores an interrupt on demand, so a script stands in for the apply alone.
  const bin = scratchDir('stubborn');
  const script = `#!/bin/sh
    [ "$1" = apply ] || exec ${engines.terraform.binary} "$@"
    trap 'echo first; trap "echo second; exit 1" INT' INT
    echo busy
    while :; do sleep 0.1; done`;
  writeFileSync(`${bin}/terraform`, script, { mode: 0o755 });
  const { r } = await behindProxy({ env: { PATH: `${bin}:${toolEnv().PATH}` } });
  const put = r.startPut();
  await put.waitForLog('busy');
  put.kill();
  expect((await put.done).log).toMatch(/first\nsecond\n.*The step was aborted/);
  expect(await kinds(r)).toEqual(['failed']);
});
