import type { Source } from '../../config/settings.ts';
import type { JsonObject } from '../../formats/json.ts';
import { BackendCli } from '../via-engine/backend-cli.ts';
import { engineRelease } from '../../engine/engine.ts';
import type { Workspace } from '../backend.ts';
import type { Bucket } from '../object-store.ts';
import { spellFor } from './spelling.ts';
import { stateKey } from './state-key.ts';
import { cliWorkspace } from '../via-engine/workspace.ts';

interface Place {
  source: Source;
  config: JsonObject;
  bucket: Bucket;
  name: string;
  lockTimeoutMs: number;
}

export async function s3Workspace({ source, config, bucket, name, lockTimeoutMs }: Place): Promise<Workspace> {
  const key = stateKey(config, name);
  const backend = { type: 's3', config: spellFor(config, await engineRelease(source)) };
  return {
    ...cliWorkspace(new BackendCli(source, backend), { ...backend, workspace: name }, lockTimeoutMs),
    requireWritable: () => bucket.requireWritable(key),
    // Terraform cannot unlock a workspace whose creation was killed, as it first tries to create it, under that very
    // lock. Addressed as a default workspace, the state has the same lock and is never created.
    unlock: (id) => new BackendCli(source, { ...backend, config: { ...backend.config, key } }).unlock('default', id),
  };
}
