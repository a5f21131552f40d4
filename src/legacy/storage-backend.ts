import { posix } from 'node:path';
import type { Source, StorageSettings } from '../config/settings.ts';
import { limits } from '../limits.ts';
import type { Backend } from '../stores/backend.ts';
import { History } from '../history/history.ts';
import { openStorageBucket } from '../stores/s3/open.ts';
import { storageKeys, storageState } from './storage-state.ts';
import { bucketStore } from '../stores/object-history.ts';

/** The old resource's `storage`: a state file per environment, which Terraform sees as a local one. */
export function storageBackend(source: Source, storage: StorageSettings): Backend {
  const bucket = openStorageBucket(storage);
  return {
    environment(name) {
      const keys = storageKeys(storage, name);
      return {
        name,
        history: new History(bucketStore(bucket, source, keys.state), source.history.keep),
        state: storageState(bucket, source, keys),
        async oldPlan() {
          const plan = await bucket.get(keys.plan, limits.planBytes);
          return plan && { planFile: plan.body, planJsonGz: undefined };
        },
        async workspace() {
          const { storageWorkspace } = await import('./storage-workspace.ts');
          return storageWorkspace(bucket, keys);
        },
      };
    },
    // As in the old resource: the environment that was written last.
    async followed() {
      const { state: anyKey } = storageKeys(storage, 'any');
      const objects = await bucket.list(anyKey.slice(0, anyKey.lastIndexOf('/') + 1));
      const states = objects.filter(({ key }) => key.endsWith('.tfstate'));
      const newest = states.sort((a, b) => a.modified.getTime() - b.modified.getTime()).at(-1);
      return newest && posix.basename(newest.key, '.tfstate');
    },
  };
}
