import type { BackendSettings, Source } from '../config/settings.ts';
import type { Access } from '../engine/engine.ts';
import { withOldPlans } from '../legacy/old-plan.ts';
import { secrets } from '../log/log.ts';
import type { Backend } from '../stores/backend.ts';

/** Each kind is loaded only if it is used: start-up is most of what a check costs. */
export async function openBackend(source: Source | Access): Promise<Backend> {
  secrets.add(source.credentials);
  const access = 'program' in source ? source : lazyAccess(source);
  const settings = access.backend;
  if (settings.kind === 'storage') {
    return (await import('../legacy/storage.ts')).storageBackend(access, settings.storage);
  }

  const plain = await openStore(access, settings);
  // The http backend has no workspaces, so the old resource could not keep a plan there.
  const backend = settings.type === 'http' ? plain : withOldPlans(plain);
  if (!settings.migratedFrom) return backend;
  return (await import('../legacy/migration.ts')).migrating(backend, access, settings.migratedFrom);
}

async function openStore(access: Access, settings: BackendSettings): Promise<Backend> {
  if (settings.type === 's3') return (await import('../stores/s3/backend.ts')).s3Backend(access, settings.config);
  if (settings.type === 'gcs' || settings.type === 'azurerm') {
    return (await import('../stores/cloud-backend.ts')).cloudBackend(access, settings);
  }
  return (await import('../stores/via-engine/backend.ts')).otherBackend(access, settings);
}

/** check and get seldom start the engine, and then they need not load the code that finds it. */
function lazyAccess(source: Source): Access {
  let access: Promise<Access> | undefined;
  const load = async (): Promise<Access> => (await import('../engine/engine.ts')).accessTo(source);
  return { ...source, program: async () => (await (access ??= load())).program() };
}
