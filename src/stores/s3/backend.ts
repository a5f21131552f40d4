import type { Access } from '../../engine/engine.ts';
import type { JsonObject } from '../../formats/json.ts';
import type { Backend } from '../backend.ts';
import { History } from '../../history/history.ts';
import pMap from 'p-map';
import { openBackendBucket } from './open.ts';
import { stateKey } from './state-key.ts';
import { objectState } from '../object-state.ts';
import { objectHistory } from '../object-history.ts';

/** Terraform's S3 backend. State and history are read directly, without starting Terraform. */
export function s3Backend(access: Access, config: JsonObject): Backend {
  const bucket = openBackendBucket(config, access.env, access.engine);
  return {
    environment(name) {
      const key = stateKey(config, name);
      return {
        name,
        history: new History(objectHistory(bucket, access, key), access.history.keep),
        state: objectState(bucket, access, key),
        async workspace(engine, lockTimeoutMs) {
          const { s3Workspace } = await import('./workspace.ts');
          return s3Workspace({ access, engine, config, bucket, name, lockTimeoutMs });
        },
      };
    },
    async names() {
      const [prefix = ''] = stateKey(config, '\0').split('\0');
      const { folders } = await bucket.list(prefix);
      const names = [...new Set(['default', ...folders.map((folder) => folder.slice(prefix.length, -1))])];
      const found = await pMap(names, (name) => bucket.getStart(stateKey(config, name), 1), { concurrency: 16 });
      return names.filter((_, position) => found[position]);
    },
  };
}
