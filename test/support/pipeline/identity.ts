import { createHash } from 'node:crypto';

/** The hash of a value's JSON with sorted keys: how Concourse tells versions, sources and cached gets apart. */
export function identity(value: unknown): string {
  const json = JSON.stringify(value, (_, item) =>
    item?.constructor === Object ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item,
  );
  return createHash('sha256').update(json).digest('hex');
}

export const same = (a: unknown, b: unknown): boolean => identity(a) === identity(b);
