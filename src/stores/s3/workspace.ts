import { type Access, atLeast, type Engine, type Release, type VersionNumber } from '../../engine/engine.ts';
import { Failure } from '../../failure.ts';
import type { JsonObject } from '../../formats/json.ts';
import type { Workspace } from '../backend.ts';
import { block } from '../settings.ts';
import { BackendCli, cliWorkspace } from '../via-engine/backend-cli.ts';
import { newSpelling, oldSpelling, stateKey } from './settings.ts';
import type { S3Store } from './store.ts';

/** The first release of each engine that has a key, and the first that has it no more. */
interface Support {
  terraform?: VersionNumber;
  opentofu?: VersionNumber;
  until?: VersionNumber;
  /** What does the same in `env`. */
  variable?: string;
}

const both: Support = { terraform: [1, 6, 0], opentofu: [1, 6, 0] };
const support: Record<string, Support> = {
  sse_customer_key: { terraform: [0, 12, 8], opentofu: [1, 6, 0] },
  assume_role_duration_seconds: { terraform: [0, 13, 0] },
  assume_role_policy_arns: { terraform: [0, 13, 0] },
  assume_role_tags: { terraform: [0, 13, 0] },
  assume_role_transitive_tag_keys: { terraform: [0, 13, 0] },
  'assume_role.source_identity': { terraform: [1, 6, 0] },
  'endpoints.sso': { terraform: [1, 6, 4] },
  allowed_account_ids: both,
  forbidden_account_ids: both,
  insecure: both,
  retry_mode: both,
  sts_region: both,
  use_dualstack_endpoint: both,
  use_fips_endpoint: both,
  ec2_metadata_service_endpoint_mode: both,
  shared_credentials_files: both,
  assume_role_with_web_identity: { ...both, variable: 'AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE' },
  custom_ca_bundle: { ...both, variable: 'AWS_CA_BUNDLE' },
  ec2_metadata_service_endpoint: { ...both, variable: 'AWS_METADATA_URL' },
  shared_config_files: { ...both, variable: 'AWS_CONFIG_FILE' },
  http_proxy: { ...both, variable: 'HTTP_PROXY' },
  https_proxy: { ...both, terraform: [1, 6, 4], variable: 'HTTPS_PROXY' },
  no_proxy: { ...both, terraform: [1, 6, 4], variable: 'NO_PROXY' },
  skip_get_ec2_platforms: {},
  skip_requesting_account_id: { ...both, terraform: [1, 6, 1] },
  skip_s3_checksum: { ...both, terraform: [1, 6, 3] },
  use_legacy_workflow: { ...both, until: [1, 8, 0] },
  use_lockfile: { terraform: [1, 10, 0], opentofu: [1, 10, 0] },
  lock_tags: { opentofu: [1, 11, 0] },
  state_tags: { opentofu: [1, 11, 0] },
};

/** Keys whose absence changes neither the object, nor the identity, nor the locking. */
const dispensable = /^(skip_.*|retry_mode)$/;

interface Place {
  access: Access;
  engine: Engine;
  config: JsonObject;
  bucket: S3Store;
  name: string;
  lockTimeoutMs: number;
}

/** The engine alone writes a state, so it gets the backend's settings, in the spelling of its release. */
export function s3Workspace({ access, engine, config, bucket, name, lockTimeoutMs }: Place): Workspace {
  const key = stateKey(config, name);
  const backend = { type: 's3', config: spellFor(config, engine.release) };
  return {
    ...cliWorkspace(new BackendCli(access, backend), { ...backend, workspace: name }, lockTimeoutMs),
    requireWritable: () => bucket.requireWritable(key),
    // Terraform cannot unlock a workspace whose creation was killed, as it first tries to create it, under that very
    // lock. Addressed as a default workspace, the state has the same lock and is never created.
    unlock: (id) => new BackendCli(access, { ...backend, config: { ...backend.config, key } }).unlock('default', id),
  };
}

/** `backend_config` as this release of the engine accepts it. Keys that no release knows are left for it to refuse. */
export function spellFor(config: JsonObject, release: Release): JsonObject {
  const modern = newSpelling(config);
  const spelled = atLeast(release, 1, 6, 0) ? modern : oldSpelling(modern);
  for (const parent of ['assume_role', 'endpoints']) {
    const lacking = Object.keys(block(spelled[parent])).find((key) => !knows(release, `${parent}.${key}`));
    if (lacking !== undefined) throw unsupported(release, `${parent}.${lacking}`);
  }
  return Object.fromEntries(
    Object.entries(spelled).filter(([key, value]) => {
      if (knows(release, key)) return true;
      if (dispensable.test(key) || value === false || value === '') return false;
      throw unsupported(release, key);
    }),
  );
}

function knows(release: Release, key: string): boolean {
  if (!Object.hasOwn(support, key)) return true;
  const { [release.name]: since, until } = support[key] ?? {};
  return since !== undefined && atLeast(release, ...since) && !(until && atLeast(release, ...until));
}

function unsupported(release: Release, key: string): Failure {
  const { name, version } = release;
  const { [name]: since, variable } = support[key] ?? {};
  const title = name === 'terraform' ? 'Terraform' : 'OpenTofu';
  const remedies = [
    variable === undefined ? 'Remove it' : `Set ${variable} in env instead`,
    ...(since && !atLeast(release, ...since) ? [`use an image with ${title} ${since.join('.')} or later`] : []),
  ];
  return new Failure(`${title} ${version.join('.')} cannot honour backend_config.${key}. ${remedies.join(', or ')}.`);
}
