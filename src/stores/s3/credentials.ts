import { readFile } from 'node:fs/promises';
import { fromNodeProviderChain, fromTemporaryCredentials, fromWebToken } from '@aws-sdk/credential-providers';
import { doesIdentityRequireRefresh, isIdentityExpired, memoizeIdentityProvider } from '@smithy/core';
import type { AwsCredentialIdentity, AwsCredentialIdentityProvider as Provider } from '@smithy/types';
import { Failure, messageOf } from '../../failure.ts';
import type { JsonObject } from '../../formats/json.ts';
import { block, type EngineVariables, flag, seconds, text, texts } from '../settings.ts';
import type { Transport } from '../transport.ts';
import { type Profile, serviceAddress } from './settings.ts';

export interface CredentialContext {
  config: JsonObject;
  env: EngineVariables;
  profile: Profile;
  region: string;
  transport: Transport;
}

type StsConfig = NonNullable<Parameters<typeof fromTemporaryCredentials>[0]['clientConfig']>;

const sessionName = 'concourse-terraform-resource';
const ignore = (): void => undefined;
/** Without a logger, the providers warn on the console. */
const logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };

/** Every identity that takes more than reading two keys: profiles, web identity, the host's role, assumed roles. */
export function providedCredentials(context: CredentialContext, keys: AwsCredentialIdentity | undefined): Provider {
  const { config } = context;
  const base = keys ? () => Promise.resolve(keys) : (webIdentity(context) ?? profileOrHost(context));
  const provider = 'assume_role' in config ? assumedRole(context, base) : base;
  return memoizeIdentityProvider(provider, isIdentityExpired, doesIdentityRequireRefresh) as Provider;
}

function assumedRole(context: CredentialContext, base: Provider): Provider {
  const role = block(context.config.assume_role);
  const tags = Object.entries(block(role.tags)).map(([Key, value]) => ({ Key, Value: text(value) ?? '' }));
  const provider = fromTemporaryCredentials({
    logger,
    masterCredentials: base,
    clientConfig: stsConfig(context),
    params: {
      RoleArn: roleArn(text(role.role_arn), 'assume_role'),
      RoleSessionName: text(role.session_name) ?? sessionName,
      DurationSeconds: seconds(role.duration, 'assume_role.duration'),
      ExternalId: text(role.external_id),
      Policy: text(role.policy)?.trim(),
      PolicyArns: policyArns(role),
      SourceIdentity: text(role.source_identity),
      Tags: unlessEmpty(tags),
      TransitiveTagKeys: unlessEmpty(texts(role.transitive_tag_keys)),
    },
  });
  return explained(
    provider,
    `Cannot assume the role ${text(role.role_arn) ?? ''}`,
    "Check backend_config.assume_role (or role_arn), the role's trust policy and the permission sts:AssumeRole.",
  );
}

function webIdentity(context: CredentialContext): Provider | undefined {
  const { config, env } = context;
  const key = 'assume_role_with_web_identity';
  if (!(key in config) && ('profile' in config || !env.get('AWS_WEB_IDENTITY_TOKEN_FILE'))) return undefined;
  const role = block(config[key]);
  const arn = roleArn(text(role.role_arn) ?? env.get('AWS_ROLE_ARN'), key);
  const token = text(role.web_identity_token) ?? (key in config ? env.get('AWS_WEB_IDENTITY_TOKEN') : undefined);
  const file = text(role.web_identity_token_file) ?? env.get('AWS_WEB_IDENTITY_TOKEN_FILE');
  if (!token && !file) throw new Failure(`backend_config.${key} needs web_identity_token or web_identity_token_file.`);
  // The file is read for each session, as its token rotates.
  const provider: Provider = async () =>
    fromWebToken({
      logger,
      clientConfig: stsConfig(context),
      roleArn: arn,
      roleSessionName: text(role.session_name) ?? env.get('AWS_ROLE_SESSION_NAME') ?? sessionName,
      webIdentityToken: token ?? (await readFile(env.expand(file ?? ''), 'utf8')),
      durationSeconds: seconds(role.duration, `${key}.duration`),
      policy: text(role.policy)?.trim(),
      policyArns: policyArns(role),
    })();
  return explained(
    provider,
    `Cannot assume the role ${arn} with a web identity`,
    `Check backend_config.${key} (or AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE) and the role's trust policy.`,
  );
}

function profileOrHost(context: CredentialContext): Provider {
  const { config, env, profile, region, transport } = context;
  // A misspelt profile must not fall through to the host's role.
  if (!profile.exists && profile.name !== 'default') {
    throw new Failure(
      `The AWS profile "${profile.name}" is in neither ${profile.files.filepath} nor ${profile.files.configFilepath}. ` +
        'Fix backend_config.profile (or AWS_PROFILE) or backend_config.shared_credentials_files.',
    );
  }
  // As variables, since the chain gives one client configuration to both STS and SSO.
  const settings = {
    AWS_ENDPOINT_URL_STS: serviceAddress('sts', config, env, profile).endpoint,
    AWS_ENDPOINT_URL_SSO: text(block(config.endpoints).sso),
    AWS_EC2_METADATA_DISABLED: flag(config, 'skip_metadata_api_check')?.toString(),
    AWS_EC2_METADATA_SERVICE_ENDPOINT:
      text(config.ec2_metadata_service_endpoint) ?? env.get('AWS_EC2_METADATA_SERVICE_ENDPOINT', 'AWS_METADATA_URL'),
    AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE: text(config.ec2_metadata_service_endpoint_mode),
  };
  const variables = Object.fromEntries(Object.entries(settings).filter((pair): pair is [string, string] => !!pair[1]));
  const options = {
    logger,
    ...profile.files,
    profile: profile.name,
    clientConfig: { requestHandler: transport },
    parentClientConfig: { region: text(config.sts_region) ?? region },
    maxRetries: 2,
  };
  return explained(
    () => env.inProcessEnv(variables, () => fromNodeProviderChain(options)()),
    'Found no AWS credentials',
    'Set backend_config.access_key and secret_key, a profile or AWS_* variables in env, or give the worker a role.',
  );
}

function stsConfig({ config, env, profile, region, transport }: CredentialContext): StsConfig {
  return {
    ...serviceAddress('sts', config, env, profile),
    ignoreConfiguredEndpointUrls: true,
    region: text(config.sts_region) ?? region,
    requestHandler: transport,
    maxAttempts: 3,
  };
}

function explained(provider: Provider, problem: string, remedy: string): Provider {
  return () =>
    provider().catch((error: unknown) => {
      if (error instanceof Failure) throw error;
      throw new Failure(`${problem} (${messageOf(error).split('\n')[0] ?? ''}). ${remedy}`);
    });
}

function roleArn(arn: string | undefined, key: string): string {
  if (arn === undefined) throw new Failure(`backend_config.${key}.role_arn is missing. Add it.`);
  return arn;
}

function policyArns(role: JsonObject): { arn: string }[] | undefined {
  return unlessEmpty(texts(role.policy_arns).map((arn) => ({ arn })));
}

function unlessEmpty<T>(items: T[]): T[] | undefined {
  return items.length > 0 ? items : undefined;
}
