import type { Version } from '../concourse/version.ts';
import type { VersionKind } from '../config/settings.ts';
import type { Entry, Index } from './history-index.ts';
import { linkedApply, unpurged } from './links.ts';
import { entryOf, versionOf } from './versions.ts';

export interface Question {
  envName: string;
  wanted: VersionKind[];
  asked: Version | undefined;
}

/** check's reply. `outside` is the version of the current state, if no record explains it. */
export function listVersions(index: Index, { envName, wanted, asked }: Question, outside?: Version): Version[] {
  const isWanted = ({ kind, speculative }: Entry): boolean =>
    kind !== 'failed' && !speculative && wanted.includes(kind);
  const versions = (entries: Entry[]): Version[] => entries.map((entry) => versionOf(envName, entry));
  const entries = listable(index);
  const last = outside && wanted.includes('apply') ? [outside] : [];

  const from = entryOf(index, asked);
  if (from) {
    const since = new Set(index.entries.slice(index.entries.indexOf(from)));
    return [...versions(entries.filter((entry) => entry === from || (since.has(entry) && isWanted(entry)))), ...last];
  }
  if (last.length > 0) return asked ? last : [...versions(entries), ...last];

  // With nothing wanted, any reply would make a plan the latest version, and trigger a job.
  const newest = entries.findLast(isWanted);
  if (!newest) return [];
  if (!asked) return versions([...entries.filter((entry) => entry !== newest), newest]);
  return isAhead(index, asked, newest) ? [asked] : versions([newest]);
}

/** Of what came before the last destroy, only destroys and their plans can still be fetched. */
function listable(index: Index): Entry[] {
  const kept = new Set(unpurged(index.entries));
  return index.entries.filter((entry) => {
    if (entry.kind === 'failed') return false;
    if (kept.has(entry)) return true;
    return entry.kind === 'plan' && linkedApply(index, entry)?.kind === 'destroy';
  });
}

/** While a run, going or failed, hides the state, an outside version must not give way to the apply before it. */
function isAhead(index: Index, asked: Version, apply: Entry): boolean {
  const hidden = index.marks.some(({ applying }) => applying) || index.state?.by !== apply.id;
  return hidden && !asked.revision && asked.lineage === apply.lineage && Number(asked.serial) > Number(apply.serial);
}
