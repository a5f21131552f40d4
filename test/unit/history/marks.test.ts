import { expect, test } from 'vitest';
import { emptyIndex } from '../../../src/history/history-index.ts';
import { isApplying, runAhead, withMark, withoutMark } from '../../../src/history/marks.ts';

const at = (seconds: number) => new Date(Date.UTC(2030, 0, 1, 0, 0, seconds));
const mark = (id: string, seconds: number, applying = true) => ({ id, seen: at(seconds).toISOString(), applying });
const marked = (...marks) => marks.reduce(withMark, emptyIndex);

test('runs take turns in the order of their first mark, past one that is silent', () => {
  const index = marked(mark('a', 0), mark('b', 1), mark('a', 20), mark('b', 70));
  expect(runAhead(index, 'a', at(70))).toBeUndefined();
  expect(runAhead(index, 'b', at(79))?.id).toBe('a');
  expect(runAhead(index, 'b', at(80))).toBeUndefined();
});

test('only a run that is applying hides the state, and only until its mark expires', () => {
  expect(isApplying(marked(mark('a', 0, false)), at(1))).toBe(false);
  expect(isApplying(marked(mark('a', 0)), at(599))).toBe(true);
  expect(isApplying(marked(mark('a', 0)), at(600))).toBe(false);
  expect(marked(mark('a', 0), mark('b', 600)).marks).toEqual([mark('b', 600)]);
});

test('a good apply clears the marks of runs that were silent throughout', () => {
  const index = marked(mark('dead', 0), mark('own', 5), mark('waiting', 6, false));
  expect(withoutMark(index, 'own', at(5)).marks.map(({ id }) => id)).toEqual(['waiting']);
  expect(withoutMark(index, 'own').marks.map(({ id }) => id)).toEqual(['dead', 'waiting']);
});
