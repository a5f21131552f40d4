import type { Version } from '../concourse/version.ts';
import type { StateHeader } from '../formats/state.ts';
import type { Entry, Index } from './history-index.ts';

export function versionOf(envName: string, { kind, revision, serial = '', lineage, checksum }: Entry): Version {
  if (kind === 'plan') return { env_name: envName, serial: '', revision, plan_only: 'true', plan_checksum: checksum };
  if (kind === 'destroy') return { env_name: envName, serial: '', revision, action: 'destroy' };
  return { env_name: envName, serial, lineage, revision };
}

/** The version of a state that something else wrote: the old resource's, field for field, so a switch is silent. */
export function outsideVersion(envName: string, state: StateHeader & { lastModified?: string }): Version {
  if (state.lastModified) return { env_name: envName, serial: '', last_modified: state.lastModified };
  return { env_name: envName, serial: state.serial, ...(state.lineage ? { lineage: state.lineage } : {}) };
}

export function entryOf(index: Index, version: Version | undefined): Entry | undefined {
  return index.entries.find(({ kind, revision }) => kind !== 'failed' && revision === version?.revision);
}
