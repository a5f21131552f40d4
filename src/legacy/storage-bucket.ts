import { createHmac } from 'node:crypto';
import type { ServerSideEncryption } from '@aws-sdk/client-s3';
import type { AwsCredentialIdentity, HttpRequest, RequestSigner } from '@smithy/types';
import type { StorageSettings } from '../config/settings.ts';
import type { S3Store } from '../stores/s3/store.ts';
import { openPlainBucket } from '../stores/s3/store.ts';

/** The bucket of `storage` or `migrated_from_storage`. */
export function openStorageBucket(storage: StorageSettings): S3Store {
  const { key, bucket, region, endpoint, accessKeyId, secretAccessKey, kmsKeyId } = storage;
  const credentials = { accessKeyId, secretAccessKey };
  return openPlainBucket({
    bucket,
    region,
    endpoint,
    credentials,
    signer: storage.signature === 'v2' ? signerV2(credentials) : undefined,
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
  });
}

/** Of the query parameters that we send, those that version 2 signs, in order. */
const subresources = ['uploadId', 'uploads'];

/** S3's signature version 2, for path-style requests. The SDK has only version 4. */
export function signerV2({ accessKeyId, secretAccessKey }: AwsCredentialIdentity): RequestSigner {
  return {
    sign(request, options) {
      request.headers.date = new Date(options?.signingDate ?? Date.now()).toUTCString();
      const signature = createHmac('sha1', secretAccessKey).update(stringToSign(request)).digest('base64');
      request.headers.authorization = `AWS ${accessKeyId}:${signature}`;
      return Promise.resolve(request);
    },
  };
}

function stringToSign({ method, path, query = {}, headers }: HttpRequest): string {
  const values = new Map(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value.trim()]));
  const amazon = [...values.keys()].filter((name) => name.startsWith('x-amz-')).sort();
  const signedQuery = subresources
    .filter((name) => name in query)
    .map((name) => (query[name] ? `${name}=${String(query[name])}` : name));
  return [
    method,
    ...['content-md5', 'content-type', 'date'].map((name) => values.get(name) ?? ''),
    ...amazon.map((name) => `${name}:${values.get(name) ?? ''}`),
    signedQuery.length > 0 ? `${path}?${signedQuery.join('&')}` : path,
  ].join('\n');
}
