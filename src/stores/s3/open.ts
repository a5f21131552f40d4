import type { EngineName, StorageSettings, Variables } from '../../config/settings.ts';
import type { JsonObject } from '../../formats/json.ts';
import { backendConnection } from './backend-connection.ts';
import type { Bucket } from '../object-store.ts';
import { Environment } from './environment.ts';
import { S3Bucket } from './s3-bucket.ts';
import { storageConnection } from '../../legacy/storage-bucket.ts';

/** The bucket of an `s3` backend, reached as the engine reaches it when it runs with `env`. */
export function openBackendBucket(config: JsonObject, env: Variables, engine: EngineName = 'terraform'): Bucket {
  return new S3Bucket(backendConnection(config, new Environment(env), engine));
}

export function openStorageBucket(storage: StorageSettings): Bucket {
  return new S3Bucket(storageConnection(storage));
}
