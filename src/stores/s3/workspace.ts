import type { Access, Engine } from '../../engine/engine.ts';
import type { JsonObject } from '../../formats/json.ts';
import { BackendCli } from '../via-engine/backend-cli.ts';
import type { Workspace } from '../backend.ts';
import type { ObjectStore } from '../object-store.ts';
import { spellFor } from './spelling.ts';
import { stateKey } from './state-key.ts';
import { cliWorkspace } from '../via-engine/workspace.ts';

interface Place {
  access: Access;
  engine: Engine;
  config: JsonObject;
  bucket: ObjectStore;
  name: string;
  lockTimeoutMs: number;
}

export function s3Workspace({ access, engine, config, bucket, name, lockTimeoutMs }: Place): Workspace {
  const key = stateKey(config, name);
  const backend = { type: 's3', config: spellFor(config, engine.release) };
  return {
    ...cliWorkspace(new BackendCli(access, backend), { ...backend, workspace: name }, lockTimeoutMs),
    requireWritable: () => bucket.requireWritable(key),
    // Terraform cannot unlock a workspace whose creation was killed, as it first tries to create it, under that very
    // lock. Addressed as a default workspace, the state has the same lock and is never created.
    unlock: (id) => new BackendCli(access, { ...backend, config: { ...backend.config, key } }).unlock('default', id),
  };
}
