import { expect, test } from 'vitest';
import { History } from '../../support/pipeline/history.ts';

const versions = (refs: string) => [...refs].map((ref) => ({ ref }));
function historyOf(refs: string) {
  const history = new History();
  history.saveCheck(versions(refs));
  return history;
}

test("a put's version becomes the latest only if it is new", () => {
  const history = historyOf('ab');
  history.savePut({ ref: 'a' });
  expect(history.versions).toEqual(versions('ab'));
  history.savePut({ ref: 'c' });
  expect(history.versions).toEqual(versions('abc'));
});

test.for([
  ['ba', 'abc'],
  ['', 'abc'],
  ['ad', 'bcad'],
  ['db', 'acdb'],
])('a check that replies "%s" turns abc into %s', ([reply, expected]) => {
  const history = historyOf('abc');
  history.saveCheck(versions(reply!));
  expect(history.versions).toEqual(versions(expected!));
});

test('a version is the same whatever the order of its fields, and another with one more', () => {
  const history = new History();
  history.savePut({ a: '1', b: '2' });
  expect(history.has({ b: '2', a: '1' })).toBe(true);
  expect(history.has({ a: '1', b: '2', c: '' })).toBe(false);
});
