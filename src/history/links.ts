import type { Entry, Index } from './history-index.ts';

export const isApplied = ({ kind }: Entry): boolean => kind === 'apply' || kind === 'destroy';

export function entriesAfter(index: Index, entry: Entry): Entry[] {
  return index.entries.slice(index.entries.indexOf(entry) + 1);
}

/**
 * The later apply or destroy whose outputs a version stands for. `passed:` hands on any one of a build's versions, so
 * each leads to the build's last apply; a saved plan leads to the apply that ran it.
 */
export function linkedApply(index: Index, entry: Entry): Entry | undefined {
  const later = entriesAfter(index, entry).filter(isApplied);
  const ranIt = later.find(({ id }) => id === entry.appliedBy);
  const builds = [entry.build, entry.reusedBy, ranIt?.build].filter((build) => build !== undefined);
  return unpurged(later).findLast(({ build }) => build !== undefined && builds.includes(build)) ?? ranIt;
}

/** The apply that followed a plan, linked or not. */
export function followingApply(index: Index, plan: Entry): Entry | undefined {
  return linkedApply(index, plan) ?? (plan.speculative ? undefined : entriesAfter(index, plan).find(isApplied));
}

/** A destroy deletes the records before it, as they hold the secrets of an environment that is gone. */
export function unpurged(entries: Entry[]): Entry[] {
  const destroyed = entries.findLastIndex(({ kind }) => kind === 'destroy');
  return entries.filter(({ kind }, position) => kind === 'destroy' || position > destroyed);
}

export function isPurged(index: Index, entry: Entry): boolean {
  return !unpurged(index.entries).includes(entry);
}

/** The plan that `plan_run` would apply: any later plan, apply or destroy supersedes it. */
export function pendingPlan(index: Index): Entry | undefined {
  const last = index.entries.findLast(({ kind, speculative }) => kind !== 'failed' && !speculative);
  return last?.kind === 'plan' ? last : undefined;
}

/** Whether a build has put a version that `passed:` could hand on in place of its next apply. */
export function hasEarlierVersion(index: Index, build: string | undefined): boolean {
  const versions = index.entries.filter(({ kind, apart }) => kind !== 'failed' && !apart);
  return build !== undefined && versions.some((entry) => entry.build === build || entry.reusedBy === build);
}
