import { isIP } from 'node:net';
import { sign } from 'aws4';
import { escape, type HttpResponse, readStart, target } from '../transport.ts';
import type { Call, ClientConfig, Input, Output, SdkClient } from './sdk-client.ts';

const RESPONSE_BYTES = 64 * 1024;
const METHODS: Partial<Record<Call, string>> = {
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

/**
 * Starting the SDK takes longer than all the rest of a check, so usual requests go out directly. The SDK sends the
 * others and reads every error. From then on it sends everything, as only it corrects a signature for a wrong clock.
 */
export class Client {
  private sdk: Promise<SdkClient> | undefined;

  constructor(private readonly config: ClientConfig) {}

  async send(call: Call, input: Input): Promise<Output> {
    const response = this.sdk ? undefined : await sendDirectly(this.config, call, input);
    if (!response) return (await this.loadSdk()).send(call, input);

    const { statusCode } = response;
    if (call === 'get' && [200, 206].includes(statusCode)) return { download: response };
    const { body } = await readStart(response, RESPONSE_BYTES);
    // A new environment, or one that only the old resource has put, has no index.
    if (statusCode === 404 && body.includes('<Code>NoSuchKey</Code>')) throw noSuchKey();
    const UploadId = /<UploadId>([^<&]+)</.exec(body.toString())?.[1];
    const understood = call === 'startUpload' ? UploadId !== undefined : call !== 'get' && body.length === 0;
    if (understood && [200, 204].includes(statusCode)) return { UploadId };
    return (await this.loadSdk()).send(call, input, { ...response, body });
  }

  private loadSdk(): Promise<SdkClient> {
    return (this.sdk ??= import('./sdk-client.ts').then(({ SdkClient }) => new SdkClient(this.config)));
  }
}

/** As the SDK throws it. */
function noSuchKey(): Error {
  return Object.assign(new Error('No such key'), { Code: 'NoSuchKey', $metadata: { httpStatusCode: 404 } });
}

/** Sends what the SDK would send, without loading it. Gives `undefined`, and sends nothing, for anything unusual. */
export async function sendDirectly(
  config: ClientConfig,
  call: Call,
  { Bucket, Key = '', Body, UploadId, ...options }: Input,
): Promise<HttpResponse | undefined> {
  const method = METHODS[call];
  const address = bucketAddress(config, Bucket);
  const given = Object.entries(options as Record<string, unknown>).filter(([, value]) => value !== undefined);
  if (!method || !address || config.signer || given.some(([name]) => !(name in HEADERS))) return undefined;

  const { protocol, host, hostname, port, pathname } = address;
  const path = pathname + Key.split('/').map(escape).join('/');
  const query = { ...(call === 'startUpload' && { uploads: '' }), ...(UploadId && { uploadId: UploadId }) };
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
