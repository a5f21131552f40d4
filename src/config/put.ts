import type { JsonObject } from '../formats/json.ts';
import { milliseconds } from './duration.ts';
import { settle, type Findings } from './findings.ts';
import { places } from './keys/places.ts';
import { readKeys } from './keys/read-keys.ts';
import { isTrue } from './keys/spelling.ts';
import { readNaming } from './naming.ts';
import { readOperation } from './operation.ts';
import { readRequest } from './request.ts';
import { putKeys, sourceKeysWithDefaults, type PutKeys } from './schemas/put.ts';
import type { PutSettings } from './settings.ts';
import { readSource, variables } from './source.ts';

export function putSettings(request: JsonObject): PutSettings {
  return settle((findings) => readPut(request, findings));
}

export function readPut(request: JsonObject, findings: Findings): PutSettings {
  const raw = readRequest(request, findings);
  const source = readKeys(sourceKeysWithDefaults, raw.source, ['source'], places.source, findings);
  const params = readKeys(putKeys, raw.params, ['params'], places.put, findings);
  findings.strict = source.strict ?? false;
  const keys = { ...source, ...params };
  const operation = readOperation(params, source.plan_run ?? false, findings);
  if (operation.kind !== 'plan') warnOfIndentedPlanOnly(params, findings);
  if (keys.terraform_source === undefined) {
    const path = ['params', 'terraform_source'];
    const problem = 'is required, here or in `source`: it is the directory of the configuration.';
    findings.lacks(path, problem, [path, ['source', 'terraform_source']]);
  }
  return {
    source: readSource(source, params, findings),
    sourceEnv: variables(source.env),
    plansOnly: source.check_for?.includes('plan') === true && !source.check_for.includes('apply'),
    naming: readNaming(source, params, operation, findings),
    operation,
    terraformSource: keys.terraform_source ?? '',
    vars: { ...source.vars, ...params.vars } as JsonObject,
    varFiles: keys.var_files ?? [],
    importFiles: keys.import_files ?? [],
    overrideFiles: keys.override_files ?? [],
    moduleOverrideFiles: keys.module_override_files ?? [],
    privateKey: keys.private_key,
    knownHosts: keys.known_hosts,
    pluginDir: keys.plugin_dir,
    // 0 is unset, as in the old resource.
    parallelism: params.parallelism || source.parallelism || undefined,
    lockTimeoutMs: milliseconds(keys.lock_timeout ?? '0'),
    deleteOnFailure: keys.delete_on_failure ?? false,
    protect: [...new Set([...(source.protect ?? []), ...(params.protect ?? [])])],
    targets: params.targets ?? [],
    replace: params.replace ?? [],
    refreshOnly: params.refresh_only ?? false,
    forceUnlock: params.force_unlock,
  };
}

/** The keys of these maps are the user's own, so one that is indented too far cannot be refused here. */
function warnOfIndentedPlanOnly(params: PutKeys, findings: Findings): void {
  for (const map of ['vars', 'env', 'backend_config'] as const) {
    if (params.plan_only === undefined && isTrue((params[map] as JsonObject | undefined)?.plan_only)) {
      const problem = `is inside \`${map}\`, so this put applies. To plan, move it directly under \`params\`.`;
      findings.warn(['params', map, 'plan_only'], problem);
    }
  }
}
