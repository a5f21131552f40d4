import type { Source } from '../config/settings.ts';
import type { JsonObject } from '../formats/json.ts';
import type { Backend } from './environment.ts';
import { History } from './history.ts';
import { oldPlanWorkspace, readOldPlan } from './old-plan.ts';
import { openBackendBucket } from './s3/open.ts';
import { stateKey } from './s3/state-key.ts';
import { bucketState } from './states/bucket-state.ts';
import { bucketStore } from './stores/bucket-store.ts';

/** Terraform's S3 backend. State and history are read directly, without starting Terraform. */
export function s3Backend(source: Source, config: JsonObject): Backend {
  const bucket = openBackendBucket(config, source.env, source.engine);
  return {
    environment(name) {
      const key = stateKey(config, name);
      return {
        name,
        history: new History(bucketStore(bucket, source, key), source.history.keep),
        state: bucketState(bucket, source, key),
        oldPlan: () => readOldPlan(bucketState(bucket, source, stateKey(config, oldPlanWorkspace(name)))),
        async workspace(lockTimeoutMs) {
          const { s3Workspace } = await import('./workspaces/s3-workspace.ts');
          return s3Workspace({ source, config, bucket, name, lockTimeoutMs });
        },
      };
    },
  };
}
