import type { Source, StorageSettings } from '../config/settings.ts';
import type { Backend, StateReader } from '../stores/backend.ts';
import { openStorageBucket } from '../stores/s3/open.ts';
import { storageKeys, storageState } from './storage-state.ts';

/** `migrated_from_storage`: an environment is read from the old storage until a put has moved it to the backend. */
export function migrating(backend: Backend, source: Source, storage: StorageSettings): Backend {
  const bucket = openStorageBucket(storage);
  return {
    environment(name) {
      const environment = backend.environment(name);
      const keys = storageKeys(storage, name);
      return {
        ...environment,
        state: withFallback(environment.state, storageState(bucket, source, keys)),
        async workspace(lockTimeoutMs) {
          const { migratingWorkspace } = await import('./migrating-workspace.ts');
          const workspace = await environment.workspace(lockTimeoutMs);
          return migratingWorkspace({ source, environment, workspace, bucket, keys });
        },
      };
    },
  };
}

function withFallback(current: StateReader, old: StateReader): StateReader {
  return {
    async head() {
      const head = await current.head();
      return (await head?.isListable()) ? head : ((await old.head()) ?? head);
    },
    async read() {
      const state = await current.read();
      return state && !state.blank ? state : ((await old.read()) ?? state);
    },
  };
}
