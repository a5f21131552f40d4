import type { Source } from '../config/settings.ts';
import { secrets } from '../log/log.ts';
import type { Backend } from '../stores/backend.ts';

/** Each kind is loaded only if it is used: start-up is most of what a check costs. */
export async function openBackend(source: Source): Promise<Backend> {
  secrets.add(source.credentials);
  const settings = source.backend;
  if (settings.kind === 'storage') {
    return (await import('../legacy/storage-backend.ts')).storageBackend(source, settings.storage);
  }

  const backend =
    settings.type === 's3'
      ? (await import('../stores/s3/backend.ts')).s3Backend(source, settings.config)
      : (await import('../stores/via-engine/backend.ts')).otherBackend(source, settings);
  if (!settings.migratedFrom) return backend;
  return (await import('../legacy/migration.ts')).migrating(backend, source, settings.migratedFrom);
}
