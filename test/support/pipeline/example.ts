import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Bucket } from '../minio.ts';
import { repoRoot } from '../scratch.ts';
import { Pipeline, type PipelineOptions } from './pipeline.ts';
import { executables, FolderResource } from './resource-type.ts';

export const examplesDir = join(repoRoot, 'examples');

/** The change that gives examples/terraform another release to deploy. */
export const release = (name: string) => ({ 'terraform/release.yml': `release: ${name}\n` });

/** A pipeline of examples/, with its state in a local bucket and examples/ itself as its repository. */
export function example(file: string, bucket: Bucket, { onLog }: Pick<PipelineOptions, 'onLog'> = {}) {
  const backendConfig = bucket.backendConfig();
  const fakes = {
    git: new FolderResource(examplesDir).commit(),
    'pull-request': new FolderResource(examplesDir),
    time: new FolderResource(),
    slack: new FolderResource(),
  };
  const pipeline = new Pipeline(readFileSync(resolve(examplesDir, file), 'utf8'), {
    types: { terraform: executables({ backendConfig, withProviders: false }), ...fakes },
    vars: {
      repo_uri: 'https://git.example.com/infrastructure.git',
      state_bucket: bucket.name,
      aws_access_key: bucket.server.accessKey,
      aws_secret_key: bucket.server.secretKey,
      github_token: 'unused',
      slack_webhook: 'unused',
    },
    onLog,
  });
  return { pipeline, ...fakes };
}
