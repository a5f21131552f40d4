import { S3Client } from '@aws-sdk/client-s3';
import type { HttpRequest } from '@smithy/types';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { sendDirectly } from '../../../src/stores/s3/client.ts';
import { type Call, type ClientConfig, type Input, SdkClient } from '../../../src/stores/s3/sdk-client.ts';
import { signerV2 } from '../../../src/legacy/storage-bucket.ts';
import type { Transport } from '../../../src/stores/transport.ts';
import { isolateEnvironment } from './settings.ts';

isolateEnvironment();

type Settings = Omit<ClientConfig, 'requestHandler'>;
const keys = { accessKeyId: 'id', secretAccessKey: 'secret' };
const aws: Settings = { region: 'eu-west-1', forcePathStyle: false, credentials: keys };

/** The request that reaches the transport, if any. Nothing is sent. */
async function caught(settings: Settings, send: (config: ClientConfig) => Promise<unknown>) {
  let seen: HttpRequest | undefined;
  const handle = (request: HttpRequest) => ((seen = request), Promise.reject(new Error('caught')));
  await send({ ...settings, requestHandler: { handle } as unknown as Transport }).catch(() => undefined);
  const headers = Object.entries(seen?.headers ?? {}).map(([name, value]) => [name.toLowerCase(), String(value)]);
  return seen && { ...seen, headers: Object.fromEntries(headers) as Record<string, string> };
}

/** Without the signature, and what only tells who sent it. */
function meaning({ method, protocol, hostname, port, path, query, headers, body }: HttpRequest) {
  const incidental = /^(authorization|x-amz-date|(x-amz-)?user-agent|amz-sdk-.*|x-id)$/;
  const without = (map = {}) => Object.fromEntries(Object.entries(map).filter(([name]) => !incidental.test(name)));
  return { method, protocol, hostname, port: port || 0, path, query: without(query), headers: without(headers), body };
}

/** What the SDK's signer makes of the same headers, at the same second. */
async function sdkSignature(request: HttpRequest, { region, credentials }: Settings) {
  const { authorization, ...headers } = request.headers;
  const signed = /SignedHeaders=([^,]+)/.exec(authorization!)![1]!.split(';');
  const signingDate = headers['x-amz-date']!.replace(/(....)(..)(..T..)(..)/, '$1-$2-$3:$4:');
  const unsignableHeaders = new Set(Object.keys(headers).filter((name) => !signed.includes(name)));
  const signer = await new S3Client({ region, credentials }).config.signer();
  const again = await signer.sign({ ...request, headers }, { signingDate: new Date(signingDate), unsignableHeaders });
  return again.headers.authorization;
}

const settings = fc.record({
  region: fc.constantFrom(
    ...['us-east-1', 'us-west-2', 'eu-central-1', 'ap-southeast-7', 'il-central-1', 'mx-central-1', 'auto'],
    ...['cn-north-1', 'us-gov-west-1', 'us-iso-east-1', 'eusc-de-east-1', 'fips-us-east-1', 'aws-global'],
  ),
  endpoint: fc.constantFrom(
    ...[undefined, undefined, undefined, 'https://s3.example.com', 'http://store.example:9000/', 'http://192.0.2.7:81'],
    ...['https://S3.example.com:443', 'https://example.com/s3', 'http://[2001:db8::1]:9000', 'http://localhost'],
  ),
  forcePathStyle: fc.boolean(),
  credentials: fc.constantFrom(keys, { ...keys, sessionToken: 'a/b+c=' }, async () => ({ ...keys })),
});
const bucket = fc.oneof(
  fc.stringMatching(/^[a-z0-9][a-z0-9.-]{1,20}[a-z0-9]$/),
  fc.constantFrom('state', 'a'.repeat(63), 'a'.repeat(64), 'ab', 'a.b.c', 'Upper', 'under_score', '192.0.2.1'),
);
const piece = fc.oneof(fc.string({ unit: 'grapheme' }), fc.string(), fc.constantFrom('env:', '.', '..', '%2F', 'a+b'));
const key = fc.array(piece, { maxLength: 4 }).map((pieces) => [...pieces, 'k'].join('/'));
const writing = fc.constantFrom<Partial<Input>>(
  { ACL: undefined },
  { ACL: 'bucket-owner-full-control', ServerSideEncryption: 'AES256' },
  { ServerSideEncryption: 'aws:kms', SSEKMSKeyId: 'arn:aws:kms:eu-west-1:1:key/a' },
);
const upload = { Body: Buffer.from('é'), ContentLength: 2, ContentMD5: 'ZtfNl0z9q7L2+4qMc7RtPw==' };
const call = writing.chain((options) =>
  fc.constantFrom<[Call, Partial<Input>]>(
    ['get', { Range: undefined }],
    ['get', { Range: 'bytes=0-9' }],
    ['put', { ...upload, ...options, IfMatch: '"tag"' }],
    ['put', { ...upload, ...options, IfNoneMatch: '*' }],
    ['delete', {}],
    ['startUpload', options],
    ['abortUpload', { UploadId: 'a+b/c= (d)' }],
  ),
);

test('a direct request is the one that the SDK would send, with a signature that the SDK agrees with', async () => {
  let compared = 0;
  const property = fc.asyncProperty(settings, bucket, key, call, async (config, Bucket, Key, [operation, rest]) => {
    const input = { Bucket, Key, ...rest };
    const direct = await caught(config, (all) => sendDirectly(all, operation, input));
    if (!direct) return;
    compared++;
    expect(meaning(direct)).toEqual(
      meaning((await caught(config, (all) => new SdkClient(all).send(operation, input)))!),
    );
    expect(direct.headers.authorization).toBe(await sdkSignature(direct, config));
  });
  await fc.assert(property, { seed: 1, numRuns: 2200 });
  expect(compared).toBeGreaterThan(400);
});

test("a read from AWS goes to the bucket's own host", async () => {
  const request = await caught(aws, (config) => sendDirectly(config, 'get', { Bucket: 'state', Key: 'env:/a b' }));
  expect(request).toMatchObject({ hostname: 'state.s3.eu-west-1.amazonaws.com', path: '/env%3A/a%20b' });
});

test.each<[string, Partial<Settings>, Partial<Input>, Call?]>([
  ['a listing', {}, {}, 'list'],
  ["a customer's key", {}, { SSECustomerKey: 'key' }],
  ['an access point', {}, { Bucket: 'arn:aws:s3:eu-west-1:123456789012:accesspoint/a' }],
  ['a directory bucket', {}, { Bucket: 'state--euw1-az1--x-s3' }],
  ['FIPS', { useFipsEndpoint: true }, {}],
  ['dual stack', { useDualstackEndpoint: true }, {}],
  ['signature version 2', { signer: signerV2(keys) }, {}],
])('%s is left to the SDK', async (_, config, input, operation = 'get') => {
  const send = (all: ClientConfig) => sendDirectly(all, operation, { Bucket: 'state', Key: 'k', ...input });
  expect(await caught({ ...aws, ...config }, send)).toBeUndefined();
});
