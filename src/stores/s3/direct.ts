import { isIP } from 'node:net';
import { sign } from 'aws4';
import type { ClientConfig } from './connection.ts';
import type { Input, Operation } from './operation.ts';
import { type Answer, escape, target } from './transport.ts';

const METHODS: Partial<Record<Operation, string>> = {
  get: 'GET',
  put: 'PUT',
  delete: 'DELETE',
  startUpload: 'POST',
  abortUpload: 'DELETE',
};
const HEADERS: Record<string, string> = {
  ACL: 'x-amz-acl',
  ContentLength: 'content-length',
  ContentMD5: 'content-md5',
  IfMatch: 'if-match',
  IfNoneMatch: 'if-none-match',
  Range: 'range',
  ServerSideEncryption: 'x-amz-server-side-encryption',
  SSEKMSKeyId: 'x-amz-server-side-encryption-aws-kms-key-id',
};
/** An ARN, or a suffix after `--`, has address rules of its own. */
const PLAIN_BUCKET = /^(?=.{3,63}$)[a-z0-9]+([.-][a-z0-9]+)*$/;
const COMMERCIAL_REGION = /^(af|ap|ca|eu|il|me|mx|sa|us)-[a-z]+-\d+$/;
const PSEUDO_REGION = /fips|global|external/;

/** Sends what the SDK would send, without loading it. Gives `undefined`, and sends nothing, for anything unusual. */
export async function sendDirectly(
  config: ClientConfig,
  operation: Operation,
  { Bucket, Key = '', Body, UploadId, ...options }: Input,
): Promise<Answer | undefined> {
  const method = METHODS[operation];
  const address = bucketAddress(config, Bucket);
  const given = Object.entries(options as Record<string, unknown>).filter(([, value]) => value !== undefined);
  if (!method || !address || config.signer || given.some(([name]) => !(name in HEADERS))) return undefined;

  const { protocol, host, hostname, port, pathname } = address;
  const path = pathname + Key.split('/').map(escape).join('/');
  const query = { ...(operation === 'startUpload' && { uploads: '' }), ...(UploadId && { uploadId: UploadId }) };
  const unsigned = {
    host,
    'user-agent': 'app/concourse-terraform-resource',
    ...(Body && { 'content-type': 'application/octet-stream' }),
    ...Object.fromEntries(given.map(([name, value]) => [HEADERS[name] ?? '', String(value)])),
  };
  const { credentials, region, requestHandler } = config;
  const headers = sign(
    { service: 's3', region, method, path: target({ path, query }), headers: unsigned, body: Body },
    typeof credentials === 'function' ? await credentials() : credentials,
  ).headers as Record<string, string>;
  const request = { method, protocol, hostname, port: Number(port), path, query, headers, body: Body };
  return (await requestHandler.handle(request)).response;
}

function bucketAddress(config: ClientConfig, bucket: string): URL | undefined {
  const { endpoint, region, forcePathStyle, useFipsEndpoint, useDualstackEndpoint } = config;
  if (!PLAIN_BUCKET.test(bucket) || PSEUDO_REGION.test(region) || useFipsEndpoint || useDualstackEndpoint) return;
  if (endpoint === undefined && !COMMERCIAL_REGION.test(region)) return;
  const { href, origin, protocol, host, hostname } = new URL(endpoint ?? `https://s3.${region}.amazonaws.com`);
  if (href !== `${origin}/` || hostname.startsWith('[')) return;
  // No certificate covers a host with more dots.
  const dotted = bucket.includes('.');
  if (forcePathStyle || isIP(hostname) || (dotted && protocol === 'https:')) return new URL(`${origin}/${bucket}/`);
  return dotted ? undefined : new URL(`${protocol}//${bucket}.${host}/`);
}
