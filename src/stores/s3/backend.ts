import type { Source } from '../../config/settings.ts';
import type { JsonObject } from '../../formats/json.ts';
import type { Backend } from '../backend.ts';
import { History } from '../../history/history.ts';
import { oldPlanWorkspace, readOldPlan } from '../../legacy/old-plan.ts';
import { openBackendBucket } from './open.ts';
import { stateKey } from './state-key.ts';
import { bucketState } from '../object-state.ts';
import { bucketStore } from '../object-history.ts';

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
          const { s3Workspace } = await import('./workspace.ts');
          return s3Workspace({ source, config, bucket, name, lockTimeoutMs });
        },
      };
    },
  };
}
