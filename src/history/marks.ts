import type { Index, Mark } from './history-index.ts';

export const RENEW_MS = 20_000;
/** A run that has missed three renewals no longer holds up others. The backend's lock still guards the state. */
const QUEUE_MS = 3 * RENEW_MS;
/** Longer, so that an outage does not let check list the half-applied state of a run that is still alive. */
const EXPIRY_MS = 10 * 60_000;

const age = (mark: Mark, now: Date): number => now.getTime() - Date.parse(mark.seen);

/** Adds a mark or renews it in its place, and drops expired ones. */
export function withMark(index: Index, mark: Mark): Index {
  const known = index.marks.some(({ id }) => id === mark.id);
  const marks = known ? index.marks.map((other) => (other.id === mark.id ? mark : other)) : [...index.marks, mark];
  return { ...index, marks: marks.filter((other) => age(other, new Date(mark.seen)) < EXPIRY_MS) };
}

/** A good apply shows that a run which was applying before it began, and has been silent since, is dead. */
export function withoutMark(index: Index, id: string, appliedSince?: Date): Index {
  const dead = (mark: Mark): boolean => appliedSince !== undefined && age(mark, appliedSince) > 0;
  return { ...index, marks: index.marks.filter((mark) => mark.id !== id && !dead(mark)) };
}

export function isApplying(index: Index, now: Date): boolean {
  return index.marks.some((mark) => mark.applying && age(mark, now) < EXPIRY_MS);
}

/** The first live run that was marked before this one. */
export function runAhead(index: Index, id: string, now: Date): Mark | undefined {
  const first = index.marks.find((mark) => mark.id === id || age(mark, now) < QUEUE_MS);
  return first?.id === id ? undefined : first;
}
