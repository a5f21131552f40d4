import { expect, test } from 'vitest';
import { emptyIndex } from '../../../src/history/history-index.ts';
import { hidesState, MarkWatch, runAhead, withMark, withoutSilent } from '../../../src/history/marks.ts';

const at = (seconds: number) => new Date(Date.UTC(2030, 0, 1, 0, 0, seconds));
const mark = (id: string, seconds: number, applying = true) => ({ id, seen: at(seconds).toISOString(), applying });
const marked = (...marks) => marks.reduce(withMark, emptyIndex);
const byStoreClock = (seconds: number) => (one) => new MarkWatch().silence(one, at(seconds));

test('runs take turns in the order of their first mark, past one that is silent', () => {
  const index = marked(mark('a', 0), mark('b', 1), mark('a', 20), mark('b', 70));
  expect(runAhead(index, 'a', byStoreClock(70))).toBeUndefined();
  expect(runAhead(index, 'b', byStoreClock(79))?.id).toBe('a');
  expect(runAhead(index, 'b', byStoreClock(80))).toBeUndefined();
});

test('only a run that is applying hides the state, and only until its mark expires', () => {
  expect(hidesState(mark('a', 0, false), byStoreClock(1))).toBe(false);
  expect(hidesState(mark('a', 0), byStoreClock(599))).toBe(true);
  expect(hidesState(mark('a', 0), byStoreClock(600))).toBe(false);
  expect(withoutSilent(marked(mark('a', 0), mark('b', 600)), byStoreClock(600)).marks).toEqual([mark('b', 600)]);
});

test('without a clock in the store, a mark is silent only for as long as it was seen to stay the same', () => {
  const watch = new MarkWatch();
  const [old, renewed] = [mark('a', -9999), mark('a', -9979)];
  watch.observe([old], 0, 100);
  expect(watch.silence(old, undefined)).toBe(0);
  watch.observe([old], 5100, 5200);
  expect(watch.silence(old, undefined)).toBe(5000);
  watch.observe([renewed], 6000, 6100);
  expect(watch.silence(renewed, undefined)).toBe(0);
});
