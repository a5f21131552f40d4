import { beforeEach, vi } from 'vitest';
import type { JsonObject } from '../../../src/formats/json.ts';
import type { S3Server } from '../../support/backend-config.ts';
import { scratchDir } from '../../support/scratch.ts';

/** Keeps the developer's own AWS account, proxy and metadata service out of a test file. */
export function isolateEnvironment() {
  beforeEach(() => {
    const foreign = Object.keys(process.env).filter((name) => /^(AWS_(?!SDK)|SSL_CERT|(https?|no)_proxy$)/i.test(name));
    for (const name of foreign) vi.stubEnv(name, undefined);
    vi.stubEnv('HOME', scratchDir('home'));
    vi.stubEnv('AWS_EC2_METADATA_DISABLED', 'true');
    return () => void vi.unstubAllEnvs();
  });
}

export function configFor(server: Partial<S3Server> & { endpoint: string }, bucket = 'state'): JsonObject {
  return {
    bucket,
    region: 'us-east-1',
    endpoints: { s3: server.endpoint },
    use_path_style: true,
    access_key: server.accessKey ?? 'key',
    secret_key: server.secretKey ?? 'secret',
  };
}
