import { readEnvName } from './env-name.ts';
import type { Findings } from './findings.ts';
import type { PutKeys } from './schemas/put.ts';
import type { SourceKeys } from './schemas/source.ts';
import type { Naming, Operation } from './settings.ts';

const namingKeys = [
  ['params', 'env_name'],
  ['params', 'env_name_file'],
  ['params', 'generate_random_name'],
  ['source', 'env_name'],
  ['params', 'backend_type'],
  ['source', 'backend_type'],
];

/** How a put comes by its environment's name. */
export function readNaming(source: SourceKeys, params: PutKeys, operation: Operation, findings: Findings): Naming {
  const slug = params.slug_name ?? source.slug_name ?? false;
  // check and get know only `source`, so a put cannot take back its `slug_name` for the name there.
  const byDefault = readEnvName(source.env_name, ['source', 'env_name'], findings, slug || source.slug_name);
  if (params.env_name_file !== undefined) return { kind: 'file', path: params.env_name_file, slug };
  if (params.generate_random_name) {
    if (operation.destroy || operation.kind === 'applySaved') {
      findings.lacks(
        ['params', 'generate_random_name'],
        `makes a new environment, which has ${operation.destroy ? 'nothing to destroy' : 'no plan for `plan_run`'}. Use \`env_name_file\` with the \`name\` file of a get.`,
        [
          ['params', 'env_name_file'],
          ['params', 'plan_only'],
          ['params', 'plan_run'],
        ],
      );
    }
    return { kind: 'random' };
  }
  const hasOneWorkspace = (params.backend_type ?? source.backend_type)?.toLowerCase() === 'http';
  const name = readEnvName(params.env_name, ['params', 'env_name'], findings, slug) ?? byDefault;
  if (name === undefined && !hasOneWorkspace) {
    const problem = 'is required, unless `env_name_file`, `generate_random_name` or `source.env_name` is set.';
    findings.lacks(['params', 'env_name'], problem, namingKeys);
  }
  return { kind: 'fixed', name: name ?? 'default' };
}
