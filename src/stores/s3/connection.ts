import { readFileSync } from 'node:fs';
import type { ObjectCannedACL, PutObjectCommandInput } from '@aws-sdk/client-s3';
import type { AwsCredentialIdentity, AwsCredentialIdentityProvider, RequestSigner } from '@smithy/types';
import type { EngineName } from '../../config/settings.ts';
import { Failure, messageOf } from '../../failure.ts';
import type { JsonObject } from '../../formats/json.ts';
import { Network, proxiesOf } from '../network.ts';
import { count, EngineVariables, flag, required, text } from '../settings.ts';
import { Transport } from '../transport.ts';
import type { CredentialContext } from './credentials.ts';
import type { ClientConfig } from './sdk-client.ts';
import { endpointUrl, loadProfile, newSpelling, serviceAddress } from './settings.ts';

const RETRIES = 5;

/** How to reach one bucket, and what the user calls each setting. */
export interface Connection {
  bucket: string;
  retries: number;
  /** Called once, before the first request. */
  clientConfig(): Promise<ClientConfig>;
  /** Sent with every read: the customer's key. */
  reading: Pick<PutObjectCommandInput, 'SSECustomerAlgorithm' | 'SSECustomerKey'>;
  /** Sent with every write. */
  writing: Connection['reading'] & Pick<PutObjectCommandInput, 'ACL' | 'ServerSideEncryption' | 'SSEKMSKeyId'>;
  names: SettingNames;
}

/** For messages: the keys to fix. */
export interface SettingNames {
  bucket: string;
  region: string;
  endpoint: string;
  credentials: string;
  trust: string;
  encryption: string;
}

/** A bucket that is no backend of Terraform's, so that nothing but these settings decides how it is reached. */
export interface PlainBucket extends Pick<Connection, 'bucket' | 'writing' | 'names'> {
  region: string;
  endpoint: string | undefined;
  credentials: AwsCredentialIdentity;
  signer: RequestSigner | undefined;
}

/** The pipeline's `env` has no say here; the container's proxies and certificates do. */
export function plainConnection({ bucket, writing, names, endpoint, signer, ...rest }: PlainBucket): Connection {
  const env = new EngineVariables({});
  const config = {
    ...rest,
    ...(signer && { signer }),
    endpoint: endpointUrl(endpoint, names.endpoint),
    forcePathStyle: true,
    requestHandler: new Transport(new Network(env, { bundle: () => readBundle(env.get('AWS_CA_BUNDLE'), env) })),
  };
  return { bucket, writing, names, reading: {}, retries: RETRIES, clientConfig: () => Promise.resolve(config) };
}

/** `backend_config`, read as the engine's S3 backend reads it. */
export function backendConnection(raw: JsonObject, env: EngineVariables, engine: EngineName): Connection {
  const config = newSpelling(raw);
  const bucket = required(config, 'bucket', 's3');
  const region = text(config.region) ?? env.get('AWS_REGION', 'AWS_DEFAULT_REGION') ?? required(config, 'region', 's3');
  const { reading, writing } = encryptionOf(config, env);
  return {
    bucket,
    retries: count(config, 'max_retries') ?? RETRIES,
    reading,
    writing: { ...writing, ACL: text(config.acl) as ObjectCannedACL | undefined },
    names: {
      bucket: 'backend_config.bucket',
      region: 'backend_config.region',
      endpoint: `backend_config.${'endpoint' in raw ? 'endpoint' : 'endpoints.s3'}`,
      credentials:
        'access_key' in config
          ? 'backend_config.access_key, secret_key and token'
          : 'the profile or role in backend_config, and the AWS_* variables in env',
      trust: "Name its authority's PEM file in backend_config.custom_ca_bundle, or fix the endpoint's host name.",
      encryption: 'backend_config.encrypt, kms_key_id, sse_customer_key and acl',
    },
    async clientConfig() {
      const profile = await loadProfile(config, env);
      const bundle = text(config.custom_ca_bundle) ?? env.get('AWS_CA_BUNDLE') ?? profile.setting('ca_bundle');
      const network = new Network(env, {
        proxies: proxiesOf(env, config, engine === 'terraform'),
        insecure: flag(config, 'insecure'),
        bundle: () => readBundle(bundle, env),
      });
      const transport = new Transport(network);
      return {
        ...serviceAddress('s3', config, env, profile),
        region,
        forcePathStyle: flag(config, 'use_path_style') ?? false,
        credentials: await credentialsOf({ config, env, profile, region, transport }),
        requestHandler: transport,
      };
    },
  };
}

/** Terraform uses neither kind of key unless `encrypt` is set. */
function encryptionOf(config: JsonObject, env: EngineVariables): Pick<Connection, 'reading' | 'writing'> {
  const kmsKey = text(config.kms_key_id);
  const customerKey = text(config.sse_customer_key) ?? env.get('AWS_SSE_CUSTOMER_KEY');
  const customerKeyName = 'backend_config.sse_customer_key (or AWS_SSE_CUSTOMER_KEY)';
  if (kmsKey && customerKey) throw new Failure(`backend_config.kms_key_id excludes ${customerKeyName}. Remove one.`);
  if (customerKey && !/^[A-Za-z0-9+/]{43}=$/.test(customerKey)) {
    throw new Failure(`${customerKeyName} must be 32 bytes in base64, which makes 44 characters.`);
  }
  if (!flag(config, 'encrypt')) return { reading: {}, writing: {} };
  if (kmsKey) return { reading: {}, writing: { ServerSideEncryption: 'aws:kms', SSEKMSKeyId: kmsKey } };
  if (!customerKey) return { reading: {}, writing: { ServerSideEncryption: 'AES256' } };
  const key = { SSECustomerAlgorithm: 'AES256', SSECustomerKey: customerKey };
  return { reading: key, writing: key };
}

/** The identity that Terraform uses. Plain keys load none of the SDK's providers, which keeps start-up short. */
async function credentialsOf(
  context: CredentialContext,
): Promise<AwsCredentialIdentity | AwsCredentialIdentityProvider> {
  const keys = plainKeys(context.config, context.env);
  if (keys && !('assume_role' in context.config)) return keys;
  const { providedCredentials } = await import('./credentials.ts');
  return providedCredentials(context, keys);
}

/** Keys in `backend_config` beat everything; those in variables lose to a profile or web identity that it names. */
function plainKeys(config: JsonObject, env: EngineVariables): AwsCredentialIdentity | undefined {
  const [id, secret, token] = [text(config.access_key), text(config.secret_key), text(config.token)];
  if (id && secret) return { accessKeyId: id, secretAccessKey: secret, sessionToken: token };
  if (id ?? secret ?? token) {
    throw new Failure(
      `backend_config.${id ? 'secret_key' : 'access_key'} is missing. ` +
        'Give access_key and secret_key together, or remove both and token.',
    );
  }
  if ('profile' in config || 'assume_role_with_web_identity' in config) return undefined;
  const accessKeyId = env.get('AWS_ACCESS_KEY_ID', 'AWS_ACCESS_KEY');
  const secretAccessKey = env.get('AWS_SECRET_ACCESS_KEY', 'AWS_SECRET_KEY');
  if (!accessKeyId || !secretAccessKey) return undefined;
  return { accessKeyId, secretAccessKey, sessionToken: env.get('AWS_SESSION_TOKEN') };
}

function readBundle(path: string | undefined, env: EngineVariables): Buffer | undefined {
  try {
    return path === undefined ? undefined : readFileSync(env.expand(path));
  } catch (error) {
    const reason = messageOf(error).split(',')[0] ?? '';
    throw new Failure(
      `The file that backend_config.custom_ca_bundle or AWS_CA_BUNDLE names cannot be read (${reason}). ` +
        'Give the absolute path of a PEM file in the image: check and get have no inputs.',
    );
  }
}
