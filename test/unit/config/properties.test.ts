import fc from 'fast-check';
import { expect, it } from 'vitest';
import { checkSettings } from '../../../src/config/check.ts';
import { getSettings } from '../../../src/config/get.ts';
import { putSettings } from '../../../src/config/put.ts';
import { putKeys, sourceKeysWithDefaults } from '../../../src/config/schemas/put.ts';
import { Failure } from '../../../src/failure.ts';
import { captureLog, put, source } from './requests.ts';

const log = captureLog();
const run = { seed: 20240131, numRuns: 1000 };

const names = [...Object.keys({ ...putKeys.shape, ...sourceKeysWithDefaults.shape }), 'bucket', 'keep', 'src'];
const key = fc.oneof({ weight: 5, arbitrary: fc.constantFrom(...names, 'constructor') }, fc.string());
const leaf = fc.constantFrom(
  null,
  true,
  false,
  '',
  'true',
  0,
  5,
  -1.5,
  'destroy',
  's3',
  'SECRET-VALUE',
  '../SECRET-VALUE',
);
const map = (value) => fc.dictionary(key, value, { maxKeys: 3 });
const value = fc.oneof(leaf, fc.array(fc.oneof(leaf, map(leaf)), { maxLength: 2 }), map(leaf));

it('answers any request with settings or a Failure, and never shows a value', () => {
  const version = fc.oneof(fc.constant({ env_name: 'a' }), value);
  fc.assert(
    fc.property(map(value), fc.oneof(map(value), value), version, (more, params, version) => {
      for (const read of [checkSettings, getSettings, putSettings]) {
        try {
          read({ source: { ...source, ...more }, params, version });
        } catch (error) {
          expect(error).toBeInstanceOf(Failure);
          expect(error.message).not.toContain('SECRET-VALUE');
        }
      }
    }),
    run,
  );
  expect(log()).not.toContain('SECRET-VALUE');
});

it('never applies after two slips in plan_only', () => {
  const slip = fc.tuple(fc.nat(3), fc.nat(8), fc.constantFrom(...'aeilnopyAZ_- .0'));
  const slipped = (word, [kind, at, letter]) => {
    const letters = [...word];
    if (kind === 3) letters.splice(at, 0, ...letters.splice(at + 1, 1));
    else letters.splice(at, kind === 0 ? 0 : 1, ...(kind === 1 ? [] : [letter]));
    return letters.join('');
  };
  fc.assert(
    fc.property(slip, slip, (first, second) => {
      const typed = slipped(slipped('plan_only', first), second);
      if (typed.toLowerCase() === 'plan_only') expect(put({ [typed]: true }).operation.kind).toBe('plan');
      else expect(() => put({ [typed]: true })).toThrow(Failure);
    }),
    { ...run, numRuns: 5000 },
  );
});
