import type { AwsCredentialIdentity, AwsCredentialIdentityProvider } from '@smithy/types';
import { Failure } from '../../failure.ts';
import type { JsonObject } from '../../formats/json.ts';
import type { Environment } from './environment.ts';
import type { Profile } from './profile.ts';
import type { Transport } from './transport.ts';
import { text } from './values.ts';

export interface CredentialContext {
  config: JsonObject;
  env: Environment;
  profile: Profile;
  region: string;
  transport: Transport;
}

/** The identity that Terraform uses. Plain keys load none of the SDK's providers, which keeps start-up short. */
export async function credentialsOf(
  context: CredentialContext,
): Promise<AwsCredentialIdentity | AwsCredentialIdentityProvider> {
  const keys = plainKeys(context.config, context.env);
  if (keys && !('assume_role' in context.config)) return keys;
  const { providedCredentials } = await import('./credential-providers.ts');
  return providedCredentials(context, keys);
}

/** Keys in `backend_config` beat everything; those in variables lose to a profile or web identity that it names. */
function plainKeys(config: JsonObject, env: Environment): AwsCredentialIdentity | undefined {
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
