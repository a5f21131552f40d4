import { posix } from 'node:path';
import type { Source, StorageSettings } from '../config/settings.ts';
import { type StateHeader, stateHeader } from '../formats/state.ts';
import { limits } from '../limits.ts';
import type { StateReader } from '../stores/backend.ts';
import type { Bucket } from '../stores/object-store.ts';
import { bucketState } from '../stores/object-state.ts';

export type StorageKeys = Record<'state' | 'tainted' | 'migrated' | 'plan', string>;

export function storageKeys({ bucketPath }: StorageSettings, envName: string): StorageKeys {
  const base = posix.join('/', bucketPath, envName).slice(1);
  const state = `${base}.tfstate`;
  return { state, tainted: `${state}.tainted`, migrated: `${state}.migrated`, plan: `${base}.plan` };
}

/** A failed apply's state is `.tainted`. A crash can leave both files, and then the later one counts. */
function later<T extends Partial<StateHeader>>(clean: T | undefined, tainted: T | undefined): T | undefined {
  if (!clean || !tainted) return clean ?? tainted;
  return tainted.lineage === clean.lineage && Number(tainted.serial) > Number(clean.serial) ? tainted : clean;
}

/** The bytes of the state that counts. */
export async function downloadState(bucket: Bucket, keys: StorageKeys): Promise<Buffer | undefined> {
  const [clean, tainted] = await Promise.all(
    [keys.state, keys.tainted].map(async (key) => {
      const body = (await bucket.get(key, limits.stateBytes))?.body;
      return body?.length ? { ...stateHeader(body), body } : undefined;
    }),
  );
  return later(clean, tainted)?.body;
}

export function storageState(bucket: Bucket, source: Source, keys: StorageKeys): StateReader {
  const [clean, tainted] = [bucketState(bucket, source, keys.state), bucketState(bucket, source, keys.tainted)];
  const lastModified = ({ modified }: { modified: Date }): string => modified.toISOString().replace(/\.\d+Z$/, 'Z');
  return {
    async head() {
      const heads = await Promise.all([clean.head(), tainted.head()]);
      const head = later(...heads);
      return (
        head && { ...head, lastModified: lastModified(head), isListable: () => Promise.resolve(head === heads[0]) }
      );
    },
    async read() {
      const state = later(...(await Promise.all([clean.read(), tainted.read()])));
      return state && { ...state, lastModified: lastModified(state) };
    },
  };
}
