import fc from 'fast-check';
import { expect, test } from 'vitest';
import { checkSettings } from '../../../src/config/check.ts';
import { slugOf } from '../../../src/config/env-name.ts';
import { put, source } from './requests.ts';

test.each([
  ['feature/JIRA-12_fix', /^feature-jira-12-fix-[0-9a-f]{8}$/],
  ['Größe ändern', /^gro-e-andern-[0-9a-f]{8}$/],
  ['機能', /^env-[0-9a-f]{8}$/],
  ['concourse-history-a', /^env-concourse-history-a-[0-9a-f]{8}$/],
  ['pr-12', /^pr-12$/],
  ['v1.2', /^v1\.2$/],
])('%s is readable as a slug', (text, slug) => expect(slugOf(text)).toMatch(slug));

// Environments that exist are found again only as long as this holds.
test('a slug never changes', () => expect(slugOf('feature/JIRA-12_fix')).toBe('feature-jira-12-fix-09f6809a'));

test('a slug is a DNS name and a Kubernetes label, is its own slug, and differs for texts that differ', () => {
  const unit = fc.constantFrom(...'aA1-._/ é#', 'x'.repeat(30));
  const text = fc.string({ unit, maxLength: 8 }).filter((each) => each.trim() !== '');
  fc.assert(
    fc.property(text, text, (one, other) => {
      const slug = slugOf(one);
      expect(slug).toMatch(/^(?=.{1,63}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/);
      expect(slugOf(slug)).toBe(slug);
      expect(slug === slugOf(other)).toBe(one.trim() === other.trim());
    }),
    { seed: 3, numRuns: 1000 },
  );
});

test('check and put agree on the name, and without the key a branch is refused with it', () => {
  const keys = { env_name: 'feature/x', slug_name: true };
  const name = slugOf('feature/x');
  expect(checkSettings({ source: { ...source, ...keys } })?.envName).toBe(name);
  expect([put({}, keys).naming, put(keys).naming]).toEqual(Array(2).fill({ kind: 'fixed', name }));
  expect(() => put({ env_name: 'feature/x' })).toThrow('`slug_name: true`');
});
