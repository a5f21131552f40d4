import type { ServerSideEncryption } from '@aws-sdk/client-s3';
import type { StorageSettings } from '../config/settings.ts';
import type { Connection } from '../stores/s3/connection.ts';
import { endpointUrl } from '../stores/s3/endpoints.ts';
import { Environment } from '../stores/s3/environment.ts';
import { proxiesOf } from '../stores/s3/proxy.ts';
import { S3Bucket } from '../stores/s3/s3-bucket.ts';
import type { ObjectStore } from '../stores/object-store.ts';
import { signerV2 } from './signature-v2.ts';
import { Transport } from '../stores/s3/transport.ts';
import { authorities } from '../stores/s3/trust.ts';

/** `storage` or `migrated_from_storage`. The pipeline's `env` has no say in them; the container's variables do. */
export function openStorageBucket(storage: StorageSettings): ObjectStore {
  return new S3Bucket(storageConnection(storage));
}

function storageConnection(storage: StorageSettings): Connection {
  const { key, accessKeyId, secretAccessKey, kmsKeyId } = storage;
  const env = new Environment({});
  const credentials = { accessKeyId, secretAccessKey };
  const config = {
    region: storage.region,
    endpoint: endpointUrl(storage.endpoint, `${key}.endpoint`),
    forcePathStyle: true,
    credentials,
    ...(storage.signature === 'v2' && { signer: signerV2(credentials) }),
    requestHandler: new Transport({
      proxies: proxiesOf({}, env, false),
      insecure: false,
      authorities: () => authorities(env.get('AWS_CA_BUNDLE'), env),
    }),
  };
  return {
    bucket: storage.bucket,
    retries: 5,
    clientConfig: () => Promise.resolve(config),
    reading: {},
    writing: kmsKeyId
      ? { ServerSideEncryption: 'aws:kms', SSEKMSKeyId: kmsKeyId }
      : { ServerSideEncryption: storage.serverSideEncryption as ServerSideEncryption | undefined },
    names: {
      bucket: `${key}.bucket`,
      region: `${key}.region_name`,
      endpoint: `${key}.endpoint`,
      credentials: `${key}.access_key_id and secret_access_key`,
      trust: `Add its authority to the worker's /etc/ssl/certs, or fix ${key}.endpoint.`,
      encryption: `${key}.server_side_encryption and sse_kms_key_id`,
    },
  };
}
