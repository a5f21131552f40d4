import type { EngineName, Variables } from '../../config/settings.ts';
import type { JsonObject } from '../../formats/json.ts';
import { backendConnection } from './backend-connection.ts';
import type { ObjectStore } from '../object-store.ts';
import { Environment } from './environment.ts';
import { S3Bucket } from './s3-bucket.ts';

/** The bucket of an `s3` backend, reached as the engine reaches it when it runs with `env`. */
export function openBackendBucket(config: JsonObject, env: Variables, engine: EngineName = 'terraform'): ObjectStore {
  return new S3Bucket(backendConnection(config, new Environment(env), engine));
}
