import type { ObjectCannedACL } from '@aws-sdk/client-s3';
import type { EngineName } from '../../config/settings.ts';
import { Failure } from '../../failure.ts';
import type { JsonObject } from '../../formats/json.ts';
import type { Connection } from './connection.ts';
import { credentialsOf } from './credentials.ts';
import { serviceAddress } from './endpoints.ts';
import type { Environment } from './environment.ts';
import { loadProfile } from './profile.ts';
import { proxiesOf } from './proxy.ts';
import { newSpelling } from './respell.ts';
import { Transport } from './transport.ts';
import { authorities } from './trust.ts';
import { count, flag, required, text } from './values.ts';

/** `backend_config`, read as the engine's S3 backend reads it. */
export function backendConnection(raw: JsonObject, env: Environment, engine: EngineName): Connection {
  const config = newSpelling(raw);
  const bucket = required(config, 'bucket');
  const region = text(config.region) ?? env.get('AWS_REGION', 'AWS_DEFAULT_REGION') ?? required(config, 'region');
  const { reading, writing } = encryptionOf(config, env);
  return {
    bucket,
    retries: count(config, 'max_retries') ?? 5,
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
      const transport = new Transport({
        proxies: proxiesOf(config, env, engine === 'terraform'),
        insecure: flag(config, 'insecure') ?? false,
        authorities: () => authorities(bundle, env),
      });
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
function encryptionOf(config: JsonObject, env: Environment): Pick<Connection, 'reading' | 'writing'> {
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
