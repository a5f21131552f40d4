import type { Index } from './history-index.ts';
import { pendingPlan, unpurged } from './links.ts';

export const recordFile = (id: string): string => `${id}/record.json`;
export const planJsonFile = (id: string): string => `${id}/plan.json.gz`;
export const archiveFile = (id: string): string => `${id}/plan.tgz`;

/** The files that an index needs. Whatever drops out of this set is deleted. */
export function filesOf(index: Index): Set<string> {
  const pending = pendingPlan(index);
  const files = unpurged(index.entries).flatMap(({ id, kind }) => {
    if (kind === 'failed') return [];
    return kind === 'plan' ? [recordFile(id), planJsonFile(id)] : [recordFile(id)];
  });
  return new Set(pending ? [...files, archiveFile(pending.id)] : files);
}
