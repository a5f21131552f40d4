import { existsSync } from 'node:fs';
import type { JsonObject } from '../../formats/json.ts';
import type { Environment } from './environment.ts';
import { text, texts } from './values.ts';

/** The profile that Terraform selects from AWS's shared files. */
export interface Profile {
  name: string;
  /** Whether the files hold it. */
  exists: boolean;
  /** Where the SDK finds the files. */
  files: { filepath: string; configFilepath: string };
  setting(key: string): string | undefined;
  /** `endpoint_url` for a service. */
  endpoint(service: string): string | undefined;
}

export async function loadProfile(config: JsonObject, env: Environment): Promise<Profile> {
  const name = text(config.profile) ?? env.get('AWS_PROFILE', 'AWS_DEFAULT_PROFILE') ?? 'default';
  const paths = (key: string, fallback: string): string[] =>
    (key in config ? texts(config[key]) : [fallback]).map((path) => env.expand(path));
  const credentials = paths('shared_credentials_files', env.get('AWS_SHARED_CREDENTIALS_FILE') ?? '~/.aws/credentials');
  const configs = paths('shared_config_files', env.get('AWS_SHARED_CONFIG_FILE', 'AWS_CONFIG_FILE') ?? '~/.aws/config');

  const files = { filepath: credentials.join(':'), configFilepath: configs.join(':') };
  const { configFile = {}, credentialsFile = {} } = [...credentials, ...configs].some((path) => existsSync(path))
    ? await (await import('./shared-files.ts')).readSharedFiles(credentials, configs)
    : {};
  const settings = { ...configFile[name], ...credentialsFile[name] };
  const services = configFile[`services.${settings.services ?? ''}`];
  return {
    name,
    exists: name in configFile || name in credentialsFile,
    files,
    setting: (key) => settings[key],
    endpoint: (service) => services?.[`${service}.endpoint_url`] ?? settings.endpoint_url,
  };
}
