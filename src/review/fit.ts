import type { Entry, Section } from './sections.ts';
import { counted } from './wording.ts';

export interface FittedSection extends Section {
  /** A sentence on what did not fit, if anything. */
  leftOut: string | undefined;
}

/** The entries that one part of the page would like to show, and how many of them it may. */
interface Claim {
  entries: Entry[];
  cost: (entry: Entry) => number;
  granted: number;
}

/**
 * Cuts sections down to `room`, in the units of `size`. The addresses of dangerous changes are served first. If they
 * do not all fit, nothing else is shown, except in the `reserve`.
 */
export function fit(
  [dangerous, ...others]: [Section, ...Section[]],
  room: number,
  size: (entry: Entry) => number,
  reserve = 0,
): FittedSection[] {
  const bare = (entry: Entry): Entry => ({ ...entry, because: [] });
  const names: Claim = { entries: dangerous.entries, cost: (entry) => size(bare(entry)), granted: 0 };
  const causes: Claim = { entries: dangerous.entries, cost: (entry) => size(entry) - size(bare(entry)), granted: 0 };
  const rest = others.map((section) => ({ ...section, cost: size, granted: 0 }));

  const spare = room - grant(names, room);
  let left = reserve + (names.granted === names.entries.length ? spare : 0);
  // At first each takes at most half of what is left, so that one long list does not crowd out the others.
  for (const share of [0.5, 1]) for (const claim of [causes, ...rest]) left -= grant(claim, left * share);

  const named = dangerous.entries.slice(0, names.granted);
  const unexplained = named.slice(causes.granted).filter(({ because }) => because.length > 0).length;
  return [
    {
      title: dangerous.title,
      entries: named.map((entry, index) => (index < causes.granted ? entry : bare(entry))),
      leftOut: leftOut(dangerous.entries.length - names.granted, unexplained),
    },
    ...rest.map(({ title, entries, granted }) => ({
      title,
      entries: entries.slice(0, granted),
      leftOut: leftOut(entries.length - granted, 0),
    })),
  ].filter((section) => section.entries.length > 0 || section.leftOut);
}

/** Grants further entries, in order, and returns the room that they take. */
function grant(claim: Claim, room: number): number {
  let used = 0;
  for (const entry of claim.entries.slice(claim.granted)) {
    const cost = claim.cost(entry);
    if (used + cost > room) break;
    used += cost;
    claim.granted++;
  }
  return used;
}

function leftOut(entries: number, unexplained: number): string | undefined {
  const missing = [
    entries > 0 && counted(entries, 'item'),
    unexplained > 0 && `the causes of ${counted(unexplained, 'change')}`,
  ].filter(Boolean);
  return missing.length > 0 ? `Left out: ${missing.join(' and ')}. See summary.json.` : undefined;
}
