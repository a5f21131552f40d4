import type { JsonObject } from '../formats/json.ts';
import type { Findings } from './findings.ts';
import { isUnset } from './keys/stray-key.ts';
import type { AccessKeys, SourceKeys, StorageKeys } from './schemas/source.ts';
import type { Source, StorageSettings } from './settings.ts';

const refusedBackends = new Map([
  ['local', "its state would be lost with the step's container"],
  ['inmem', 'its state would be lost when Terraform exits'],
  ['cloud', '`cloud` is a block of its own and not a backend, and its runs happen in HCP Terraform'],
  ['artifactory', 'it has no workspaces and no locks, and Terraform 1.3 removed it'],
  ['etcd', 'it has no workspaces and no locks, and Terraform 1.3 removed it'],
]);

/** Where state lies. A step's `backend_type` and `backend_config` each replace the source's. */
export function readBackend(source: SourceKeys, params: AccessKeys, findings: Findings): Source['backend'] {
  const { storage, migrated_from_storage: migrated } = source;
  const type = (params.backend_type ?? source.backend_type ?? '').toLowerCase();
  const typePath = [params.backend_type ? 'params' : 'source', 'backend_type'];
  if (storage) {
    if (type) {
      findings.refuse(
        typePath,
        'and `source.storage` exclude each other. To move state into the backend, rename `storage` to `migrated_from_storage`.',
      );
    } else if (migrated) {
      findings.refuse(['source', 'storage'], 'and `source.migrated_from_storage` exclude each other. Remove one.');
    }
    return { kind: 'storage', storage: storageSettings('storage', storage) };
  }

  const reason = refusedBackends.get(type);
  if (reason) {
    findings.refuse(typePath, `cannot be \`${type}\`: ${reason}. Use a backend such as \`s3\`, \`gcs\` or \`pg\`.`);
  }
  if (!type) {
    const others = [
      ['params', 'backend_type'],
      ['source', 'storage'],
    ];
    findings.lacks(typePath, 'is required, with `backend_config`: they say where the state lies.', [
      typePath,
      ...others,
    ]);
  }

  const given = (params.backend_config ?? source.backend_config ?? {}) as JsonObject;
  const config = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
  const section = params.backend_config ? 'params' : 'source';
  for (const name of type === 's3' ? ['bucket', 'key'] : []) {
    const path = [section, 'backend_config', name];
    const value = config[name];
    const replaces = section === 'params' ? " A step's `backend_config` replaces the source's whole." : '';
    if (isUnset(value)) {
      findings.lacks(path, `is required for the \`s3\` backend.${replaces}`, [path, ['params', 'backend_config']]);
    } else if (typeof value === 'number') config[name] = String(value);
    else if (typeof value !== 'string') findings.refuse(path, 'must be text. Put it in quotes.');
  }
  return {
    kind: 'backend',
    type,
    config,
    migratedFrom: migrated && storageSettings('migrated_from_storage', migrated),
  };
}

function storageSettings(key: StorageSettings['key'], keys: StorageKeys): StorageSettings {
  return {
    key,
    bucket: keys.bucket,
    bucketPath: keys.bucket_path,
    accessKeyId: keys.access_key_id,
    secretAccessKey: keys.secret_access_key,
    region: keys.region_name ?? 'us-east-1',
    endpoint: keys.endpoint,
    signature: keys.use_signing_v2 || (keys.endpoint && !keys.use_signing_v4) ? 'v2' : 'v4',
    serverSideEncryption: keys.server_side_encryption,
    kmsKeyId: keys.sse_kms_key_id,
  };
}
