import { expect, test } from 'vitest';
import { identity } from '../../support/pipeline/identity.ts';
import { fixture, yamlOf } from './fixture.ts';

const refs = ({ inputs }: { inputs: { version: Record<string, string> }[] }) =>
  inputs.map(({ version }) => version.ref);
const put = (ref: string) => `{ put: thing, params: { ref: ${ref} } }`;
const next = '{ name: next, plan: [{ get: thing, passed: [make] }] }';

test("passed takes the first of a build's outputs, in each order", async () => {
  const [lowest, middle, highest] = ['a', 'b', 'c'].sort((x, y) =>
    identity({ ref: x }) < identity({ ref: y }) ? -1 : 1,
  );
  const { pipeline } = fixture(`[{ name: make, plan: [${[middle!, lowest!, highest!].map(put)}] }, ${next}]`);
  await pipeline.run('make');
  for (const [order, ref] of [
    ['put', middle],
    ['reversed', highest],
    ['hash', lowest],
  ] as const) {
    pipeline.outputOrder = order;
    expect(refs(await pipeline.run('next'))).toEqual([ref]);
  }
});

test('passed takes outputs before inputs', async () => {
  const { pipeline } = fixture(`[{ name: make, plan: [{ get: thing }, ${put('made')}] }, ${next}]`);
  pipeline.historyOf('thing').savePut({ ref: 'input' });
  await pipeline.run('make');
  expect(refs(await pipeline.run('next'))).toEqual(['made']);
});

test('passed skips a failed build, and one whose first version left the history', async () => {
  const vars = { ref: 'a', failures: 0 };
  const last = '{ put: thing, params: { ref: last, failures: ((failures)) } }';
  const { pipeline } = fixture(`[{ name: make, plan: [${put('((ref))')}, ${last}] }, ${next}]`, { vars });
  await pipeline.run('make');
  vars.ref = 'b';
  await pipeline.run('make');
  Object.assign(vars, { ref: 'c', failures: 99 });
  await pipeline.run('make', { fails: true });
  expect(refs(await pipeline.run('next'))).toEqual(['b']);

  const history = pipeline.historyOf('thing');
  history.versions = history.versions.filter(({ ref }) => ref !== 'b');
  expect(refs(await pipeline.run('next'))).toEqual(['a']);
});

test('gets that pass the same job come from one build of it', async () => {
  const vars = { ref: 'a' };
  const both = '{ name: next, plan: [{ get: repo, passed: [make] }, { get: thing, passed: [make] }] }';
  const { pipeline, git } = fixture(`[{ name: make, plan: [{ get: repo }, ${put('((ref))')}] }, ${both}]`, { vars });
  await pipeline.run('make');
  git.commit();
  vars.ref = 'b';
  await pipeline.run('make');
  expect(refs(await pipeline.run('next'))).toEqual(['1', 'b']);
  pipeline.historyOf('thing').versions.pop();
  expect(refs(await pipeline.run('next'))).toEqual(['0', 'a']);
});

test('a version with fields is a pin, not a filter', async () => {
  const { pipeline } = fixture('[{ name: next, plan: [{ get: thing, version: { kind: x } }] }]');
  pipeline.historyOf('thing').saveCheck([{ ref: 'a' }, { ref: 'b', kind: 'x' }, { ref: 'c', kind: 'x' }]);
  expect(refs(await pipeline.run('next'))).toEqual(['b']);
});

test.for([
  ['latest', [['2']]],
  ['every', [['1'], ['2']]],
] as const)('two commits trigger a get of version: %s', async ([version, expected]) => {
  const triggered = `{ name: a, plan: [{ get: repo, trigger: true, version: ${version} }] }`;
  const { pipeline, git } = fixture(`[${triggered}, { name: manual, plan: [{ get: repo }] }]`);
  expect((await pipeline.runTriggered()).map(refs)).toEqual([['0']]);
  expect(await pipeline.runTriggered()).toEqual([]);
  git.commit().commit();
  expect((await pipeline.runTriggered()).map(refs)).toEqual(expected);
});

test('resources have a history each, even if their sources are the same', async () => {
  const { pipeline } = fixture(`[{ name: make, plan: [${put('a')}] }, { name: b, plan: [{ get: twin }] }]`);
  await pipeline.run('make');
  expect(pipeline.historyOf('thing').versions).toEqual([{ ref: 'a' }]);
  expect(pipeline.historyOf('twin').versions).toEqual([]);
});

test('a new source starts an empty history, and an old version does not trigger again', async () => {
  const jobs = '[{ name: next, plan: [{ get: thing, trigger: true }] }]';
  const { pipeline } = fixture(jobs);
  pipeline.historyOf('thing').saveCheck([{ ref: 'a' }]);
  expect(await pipeline.runTriggered()).toHaveLength(1);
  pipeline.set(yamlOf(jobs, '{ id: 2 }'));
  expect(pipeline.historyOf('thing').versions).toEqual([]);
  pipeline.historyOf('thing').saveCheck([{ ref: 'a' }]);
  expect(await pipeline.runTriggered()).toEqual([]);
});

test('a pipeline with an unknown key or a dangling name is refused', () => {
  expect(() => fixture('[{ name: a, plan: [{ get: thing, triger: true }] }]')).toThrow('triger');
  expect(() => fixture('[{ name: a, plan: [{ get: nothing }] }]')).toThrow('Unknown resource nothing');
  expect(() => fixture(`[{ name: make, plan: [] }, ${next}]`)).toThrow('make does not use resource thing');
});
