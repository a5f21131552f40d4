import type { EngineName } from './tools.ts';

export interface S3Server {
  endpoint: string;
  accessKey: string;
  secretKey: string;
}

export const stateKey = 'terraform.tfstate';

/** Settings for the S3 backend that keep it on loopback, in the spelling of each engine. Only new ones can lock. */
export function backendConfig(engine: EngineName, bucket: string, server: S3Server): Record<string, unknown> {
  const common = {
    bucket,
    key: stateKey,
    region: 'us-east-1',
    access_key: server.accessKey,
    secret_key: server.secretKey,
    skip_credentials_validation: true,
    skip_metadata_api_check: true,
    skip_region_validation: true,
  };
  const old = { ...common, endpoint: server.endpoint, force_path_style: true };
  if (engine === 'terraform-0.11') return { ...old, skip_requesting_account_id: true, skip_get_ec2_platforms: true };
  if (engine !== 'terraform' && engine !== 'opentofu') return old;
  return {
    ...common,
    endpoints: { s3: server.endpoint },
    use_path_style: true,
    skip_requesting_account_id: true,
    use_lockfile: true,
  };
}
