import { readCheck } from '../../config/check.ts';
import { Findings } from '../../config/findings.ts';
import { readGet } from '../../config/get.ts';
import { places } from '../../config/keys/places.ts';
import { readKeys } from '../../config/keys/read-keys.ts';
import { isTrue } from '../../config/keys/spelling.ts';
import { readPut } from '../../config/put.ts';
import { sourceKeysWithDefaults } from '../../config/schemas/put.ts';
import type { Operation } from '../../config/settings.ts';
import { isObject, type Json, type JsonObject } from '../../formats/json.ts';
import { child, hasNoGet, HOOKS, isPlaceholder, lineOf, valueOf } from './pipeline.ts';
import type { Problem, Resource, Use } from './pipeline.ts';

const STEP_KEYS = [
  ...['get', 'put', 'resource', 'params', 'get_params', 'no_get', 'inputs', 'passed', 'trigger', 'version'],
  ...['tags', 'timeout', 'attempts', 'across', 'fail_fast', ...HOOKS],
];

const isAddresses = (value: Json): boolean =>
  Array.isArray(value) &&
  value.some((item) => typeof item === 'string' && /^(module|data|[a-z0-9]+_[\w*]+)\.[\w*]/.test(item));
const isSet = (value: Json): boolean => value !== null && value !== '';

/** A variable may have any of these names, so each counts only with a value that fits the put's key. */
const INDENTED_KEYS = new Map<string, (value: Json) => boolean>([
  ...['plan_only', 'plan_run', 'speculative', 'fail_on_changes', 'refresh_only'].map((key) => [key, isTrue] as const),
  ...['generate_random_name', 'slug_name', 'delete_on_failure'].map((key) => [key, isTrue] as const),
  ...['protect', 'targets', 'replace'].map((key) => [key, isAddresses] as const),
  ...['max_destroy', 'plan_version_file', 'env_name_file', 'var_files', 'env_files'].map(
    (key) => [key, isSet] as const,
  ),
  ['action', (value) => value === 'destroy'],
  ['on_error', (value) => value === 'report'],
]);

/** Applies the steps' own rules for keys to `source`. */
export function resourceProblems({ node }: Resource): Problem[] {
  const source = valueOf(child(node, 'source'));
  const findings = new Findings(isPlaceholder);
  readCheck({ source }, findings);
  readKeys(sourceKeysWithDefaults, source, ['source'], places.source, findings);
  warnOfIndentedKeys(source, 'source', findings);
  return findings.list().map(({ path, message, refused }) => ({ line: lineOf(node, path), message, refused }));
}

/** A step's request. Keys that Concourse does not know come along, as they may belong under `params`. */
function requestOf({ node, resource }: Use): JsonObject {
  const step = valueOf(node) as JsonObject;
  const strays = Object.entries(step).filter(([key]) => !STEP_KEYS.includes(key));
  return {
    ...Object.fromEntries(strays),
    source: valueOf(child(resource.node, 'source')),
    params: step.params ?? null,
  };
}

export function operationOf(put: Use): Operation {
  return readPut(requestOf(put), new Findings(isPlaceholder)).operation;
}

export function useProblems(use: Use): Problem[] {
  const request = requestOf(use);
  const version = { env_name: 'default' };
  const own = new Findings(isPlaceholder);
  if (use.verb === 'get') {
    readGet({ ...request, version }, own);
    return located(use, 'params', own);
  }

  const applies = readPut(request, own).operation.kind !== 'plan' && !own.isSkipped(['params', 'plan_only']);
  warnOfIndentedKeys(request.params, 'params', own);
  const params = valueOf(child(use.node, 'get_params'));
  const implicitGet = new Findings(isPlaceholder);
  if (!hasNoGet(use)) readGet({ source: request.source ?? null, params, version }, implicitGet);
  if (applies && isObject(params) && isTrue(params.plan_only)) {
    implicitGet.refuse(['params', 'plan_only'], "does not stop the put from applying. Move it to the put's `params`.");
  }
  return [...located(use, 'params', own), ...located(use, 'get_params', implicitGet)];
}

function warnOfIndentedKeys(keys: Json | undefined, section: string, findings: Findings): void {
  if (!isObject(keys)) return;
  const reported = findings.list().map(({ path }) => path.join('.'));
  for (const name of ['vars', 'env', 'backend_config']) {
    const map = keys[name];
    for (const [key, value] of Object.entries(isObject(map) ? map : {})) {
      const path = [section, name, key];
      if (key in keys || reported.includes(path.join('.')) || !INDENTED_KEYS.get(key)?.(value)) continue;
      findings.warn(path, `is inside \`${name}\`, so the put ignores it. Move it directly under the put's \`params\`.`);
    }
  }
}

/** `section` is the step's key that was read as `params`. */
function located({ node, resource }: Use, section: string, findings: Findings): Problem[] {
  const ofResource = resourceProblems(resource).map(({ message }) => message);
  return findings.list().flatMap(({ path, message, refused }) => {
    if (ofResource.includes(message)) return [];
    // What `source` lacks for one step alone is that step's problem.
    if (path[0] !== 'params') return [{ line: lineOf(node, path), message, refused }];
    const line = lineOf(node, [section, ...path.slice(1)]);
    return [{ line, message: message.replace('`params', `\`${section}`), refused }];
  });
}
