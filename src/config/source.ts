import { readBackend } from './backend.ts';
import { credentialsIn } from './credentials.ts';
import type { Findings } from './findings.ts';
import type { AccessKeys, SourceKeys } from './schemas/source.ts';
import type { Source, Variables } from './settings.ts';

/** What the three steps share, from `source` and a step's params. */
export function readSource(source: SourceKeys, params: AccessKeys, findings: Findings): Source {
  for (const [section, { env }] of Object.entries({ source, params })) {
    for (const name of Object.keys(env ?? {}).filter((key) => !/^[^=\0]+$/.test(key))) {
      findings.refuse([section, 'env', name], 'cannot name an environment variable. Write `NAME: value`.');
    }
  }
  return {
    backend: readBackend(source, params, findings),
    engine: source.engine ?? 'terraform',
    engineVersion: params.engine_version ?? source.engine_version,
    engineMirror: params.engine_mirror ?? source.engine_mirror,
    env: variables({ ...source.env, ...params.env }),
    history: { keep: source.history?.keep, prefix: historyPrefix(source.history?.prefix, findings) },
    credentials: [...new Set([source, params].flatMap(credentialsOf))],
  };
}

export function variables(env: AccessKeys['env']): Variables {
  return Object.fromEntries(Object.entries(env ?? {}).map(([name, value]) => [name, String(value)]));
}

function credentialsOf(keys: SourceKeys & { private_key?: string | undefined }): string[] {
  const { backend_config, env, storage, migrated_from_storage, private_key } = keys;
  return credentialsIn({ backend_config, env, storage, migrated_from_storage, private_key });
}

function historyPrefix(typed: string | undefined, findings: Findings): string {
  const folders = (typed ?? 'concourse-history').trim().split('/').filter(Boolean);
  if (folders.length === 0 || folders.some((folder) => /^\.\.?$|\p{Cc}/u.test(folder))) {
    findings.refuse(['source', 'history', 'prefix'], 'must name a folder, without `.` or `..`, such as `ci/history`.');
  }
  return folders.join('/');
}
