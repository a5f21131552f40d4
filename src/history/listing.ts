import { sameVersion, type Version } from '../concourse/version.ts';
import type { VersionKind } from '../config/settings.ts';
import type { Entry, Index } from './history-index.ts';
import { entryOf, isPurged, linkedApply, versionOf } from './versions.ts';

export interface Question {
  envName: string;
  wanted: VersionKind[];
  asked: Version | undefined;
}

/** What the history does not hold. */
export interface Unrecorded {
  /** The version of the current state, if no record explains it. */
  outside?: Version;
  /** The plan that the old resource left pending. */
  oldPlan?: Version;
}

/** check's reply. Its last version is the one that triggers jobs, so that is of a wanted kind wherever there is one. */
export function listVersions(index: Index, question: Question, { outside, oldPlan }: Unrecorded = {}): Version[] {
  const { envName, wanted, asked } = question;
  const isWanted = ({ kind, speculative }: Entry): boolean =>
    kind !== 'failed' && !speculative && wanted.includes(kind);
  const versions = (entries: Entry[]): Version[] => entries.map((entry) => versionOf(envName, entry));
  const entries = listable(index);
  const newest = entries.findLast(isWanted);
  const last = outside && wanted.includes('apply') ? [outside] : [];

  // Concourse's history is empty, and it may never check again: whatever `passed:` may point at must be in this reply.
  if (!asked) {
    const waiting = oldPlan ? [oldPlan] : [];
    if (last.length > 0) {
      const all = [...versions(entries), ...last];
      return wanted.includes('plan') ? [...all, ...waiting] : [...waiting, ...all];
    }
    return newest ? versions([...entries.filter((entry) => entry !== newest), newest]) : waiting;
  }

  const from = entryOf(index, asked);
  if (from) {
    const since = new Set(index.entries.slice(index.entries.indexOf(from)));
    return [...versions(entries.filter((entry) => entry === from || (since.has(entry) && isWanted(entry)))), ...last];
  }
  if (outside ? sameVersion(outside, asked) && last.length > 0 : newest && isAhead(index, asked, newest)) {
    return [asked];
  }
  const kept = isFromOldResource(index, asked, outside) ? [asked] : [];
  return [...kept, ...(last.length > 0 || !newest ? last : versions([newest]))];
}

/** Of what came before the last destroy, only destroys and their plans can still be fetched. */
function listable(index: Index): Entry[] {
  const destroyingBuilds = new Set(index.entries.filter(({ kind }) => kind === 'destroy').map(({ build }) => build));
  return index.entries.filter((entry) => {
    if (entry.kind === 'failed') return false;
    if (!isPurged(index, entry)) return true;
    const mayLeadToDestroy = entry.kind === 'plan' && (entry.appliedBy ?? destroyingBuilds.has(entry.build));
    return mayLeadToDestroy && linkedApply(index, entry)?.kind === 'destroy';
  });
}

/** While a run, going or failed, hides the state, an outside version must not give way to the apply before it. */
function isAhead(index: Index, asked: Version, apply: Entry): boolean {
  const hidden = index.marks.some(({ applying }) => applying) || index.state?.by !== apply.id;
  const isLater = asked.lineage === apply.lineage && Number(asked.serial) > Number(apply.serial);
  return apply.kind === 'apply' && hidden && !asked.revision && isLater;
}

/** A version from before the history, which a get can still serve. Concourse drops a pin that check does not list. */
function isFromOldResource(index: Index, asked: Version, outside: Version | undefined): boolean {
  if (asked.revision) return false;
  if (asked.plan_only === 'true' || (!asked.serial && !asked.last_modified)) return true;
  const current = outside ?? index.state;
  if (!current || index.purgedBelow !== undefined) return false;
  if (asked.last_modified) return true;

  const serial = Number(asked.serial);
  const isSameLife = (asked.lineage ?? current.lineage) === current.lineage && serial <= Number(current.serial);
  return isSameLife && !index.entries.some((entry) => entry.kind === 'apply' && Number(entry.serial) < serial);
}
