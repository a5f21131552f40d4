import fc from 'fast-check';
import { expect, test } from 'vitest';
import { app } from '../support/configurations.ts';
import { History } from '../support/pipeline/history.ts';
import { resource } from '../support/resource.ts';

// test/unit/history/ordering.test.ts runs many more on the rules alone; these show that the executables follow them.
const actions = ['plan', 'apply', 'no-op', 'failure', 'destroy', 'laptop', 'rollback'];
const sequences = fc.sample(fc.shuffledSubarray([...actions, ...actions], { minLength: 14 }), { seed: 3, numRuns: 2 });

test.each(sequences.map((sequence) => sequence.join(' ')))(
  '%s: what triggers is the current state',
  async (sequence) => {
    const r = await resource({ files: app });
    const concourse = new History();
    let current = 'one';
    let laptopState: { v: string; body: string } | undefined;
    const put = async (params) => concourse.savePut((await r.put(params)).reply.version);
    await put({});

    for (const [n, action] of sequence.split(' ').entries()) {
      const v = `v${n}`;
      if (action === 'plan') await put({ plan_only: true, vars: { v } });
      if (action === 'apply') await put({ vars: { v: (current = v) } });
      if (action === 'no-op') await put({ vars: { v: current } });
      if (action === 'failure') await r.put({ vars: { v: (current = v), fail: true } }, { fails: true });
      if (action === 'destroy') await put({ action: 'destroy' });
      if (action === 'laptop') {
        await r.laptop(app, 'apply', '-auto-approve', `-var=v=${(current = v)}`);
        laptopState ??= { v, body: await r.bucket.get(r.stateKey()) };
      }
      if (action === 'rollback' && laptopState) {
        await r.bucket.put(r.stateKey(), laptopState.body);
        current = laptopState.v;
      }

      const { reply } = await r.check(concourse.versions.at(-1));
      const unseen = reply.filter((version) => !concourse.has(version));
      concourse.saveCheck(reply);
      if (action !== 'rollback') expect(unseen, `step ${n}`).toHaveLength(action === 'laptop' ? 1 : 0);
      if (['apply', 'no-op', 'laptop'].includes(action) || (action === 'rollback' && laptopState)) {
        expect((await r.get(reply.at(-1)!)).json('metadata'), `step ${n}`).toEqual({ v: current });
      }
    }
  },
);
