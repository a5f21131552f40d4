import type { Entry, Index, KnownState } from './history-index.ts';
import { isApplied, pendingPlan } from './links.ts';

export type NewEntry = Omit<Entry, 'revision'>;
export type StateLeft = Omit<KnownState, 'by'>;

export interface Outcome {
  entry: NewEntry;
  /** What the run left, if it wrote state; `gone` after the workspace was deleted. */
  state?: StateLeft | 'gone';
  /** The ID of the saved plan that it ran. */
  plan?: string;
  /** The index's count when the run began. */
  since: number;
}

/** Gives an outcome the next revision. Doing so twice changes nothing: the reply to a write may have been lost. */
export function append(index: Index, { entry, state, plan, since }: Outcome): Index {
  if (index.entries.some(({ id }) => id === entry.id)) return index;
  const count = index.count + 1;
  const entries = index.entries.map((other) => (other.id === plan ? { ...other, appliedBy: entry.id } : other));

  // Between reading its state and recording it, a run can be overtaken. Versions keep the order of their states.
  const overtaker = entries.findIndex((other) => {
    if (typeof state !== 'object' || parseInt(other.revision) <= since) return false;
    return other.lineage === state.lineage && Number(other.serial) > Number(state.serial);
  });
  const added = { ...entry, revision: `${count}-${entry.id.slice(0, 6)}` };
  entries.splice(overtaker < 0 ? entries.length : overtaker, 0, added);

  if (!state || overtaker >= 0) return { ...index, count, entries };
  return { ...index, count, entries, state: state === 'gone' ? undefined : { ...state, by: entry.id } };
}

/** The version that an apply which changed nothing stands for: the latest, if that is an apply of the same state. */
export function sameApply(index: Index, digest: string | undefined): Entry | undefined {
  const latest = index.entries.findLast(({ kind }) => kind !== 'failed');
  const same = latest?.kind === 'apply' && index.state?.by === latest.id && index.state.digest === digest;
  return same ? latest : undefined;
}

/** Notes that a no-op returned this apply. Terraform may have rewritten the state with fresh data sources. */
export function reuse(index: Index, apply: Entry, state: StateLeft, build: string | undefined): Index {
  const reusedBy = build === apply.build ? apply.reusedBy : build;
  const entries = index.entries.map((entry) => (entry === apply ? { ...entry, reusedBy } : entry));
  return { ...index, entries, state: { ...state, by: apply.id } };
}

/** Keeps the last `keep` versions and as many failures, and always the last apply and the pending plan. */
export function prune(index: Index, keep: number): Index {
  const kept = new Set([
    ...index.entries.filter(({ kind }) => kind !== 'failed').slice(-keep),
    ...index.entries.filter(({ kind }) => kind === 'failed').slice(-keep),
    index.entries.findLast(isApplied),
    pendingPlan(index),
  ]);
  return { ...index, entries: index.entries.filter((entry) => kept.has(entry)) };
}
