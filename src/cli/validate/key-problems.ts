import { readCheck } from '../../config/check.ts';
import { Findings } from '../../config/findings.ts';
import { readGet } from '../../config/get.ts';
import { places } from '../../config/keys/places.ts';
import { readKeys } from '../../config/keys/read-keys.ts';
import { isTrue } from '../../config/keys/spelling.ts';
import { readPut } from '../../config/put.ts';
import { sourceKeysWithDefaults } from '../../config/schemas/put.ts';
import type { Operation } from '../../config/settings.ts';
import { isObject, type JsonObject } from '../../formats/json.ts';
import { child, isPlaceholder, lineOf, valueOf } from './nodes.ts';
import { HOOKS, type Resource, type Use } from './pipeline.ts';

export interface Problem {
  line: number;
  message: string;
  refused: boolean;
}

const STEP_KEYS = [
  ...['get', 'put', 'resource', 'params', 'get_params', 'no_get', 'inputs', 'passed', 'trigger', 'version'],
  ...['tags', 'timeout', 'attempts', 'across', 'fail_fast', ...HOOKS],
];

export function resourceProblems({ node }: Resource): Problem[] {
  const source = valueOf(child(node, 'source'));
  const findings = new Findings(isPlaceholder);
  readCheck({ source }, findings);
  readKeys(sourceKeysWithDefaults, source, ['source'], places.source, findings);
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
  const params = valueOf(child(use.node, 'get_params'));
  const implicitGet = new Findings(isPlaceholder);
  if (!hasNoGet(use)) readGet({ source: request.source ?? null, params, version }, implicitGet);
  if (applies && isObject(params) && isTrue(params.plan_only)) {
    implicitGet.refuse(['params', 'plan_only'], "does not stop the put from applying. Move it to the put's `params`.");
  }
  return [...located(use, 'params', own), ...located(use, 'get_params', implicitGet)];
}

export function hasNoGet(put: Use): boolean {
  return valueOf(child(put.node, 'no_get')) === true;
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
