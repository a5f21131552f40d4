import { isDeepStrictEqual } from 'node:util';
import { isObject } from '../../formats/json.ts';
import { hasNoGet, operationOf, type Problem } from './key-problems.ts';
import { child, items, lineOf, textOf, valueOf } from './nodes.ts';
import type { Use } from './pipeline.ts';

/**
 * `passed:` hands on the first version of a build, which is the plan's. Concourse caches a get by version and params,
 * so it may serve the files that the plan's implicit get wrote before the apply.
 */
export function cachedGets(uses: Use[]): Problem[] {
  const puts = uses.filter(({ verb }) => verb === 'put');
  const plans = puts.filter((put) => operationOf(put).kind === 'plan');
  const isAppliedInSameJob = (plan: Use): boolean =>
    puts
      .slice(puts.indexOf(plan))
      .some((put) => put.job === plan.job && put.resource === plan.resource && !plans.includes(put));
  return plans
    .filter((plan) => !hasNoGet(plan) && isAppliedInSameJob(plan))
    .flatMap((plan) =>
      getsAfter(plan, uses)
        .filter((get) => isDeepStrictEqual(paramsOf(get, 'params'), paramsOf(plan, 'get_params')))
        .map((get) => warning(get, plan)),
    );
}

function paramsOf({ node }: Use, key: string): unknown {
  return valueOf(child(node, key)) ?? {};
}

/** The gets that receive the put's version, also through jobs that only pass it on. */
function getsAfter(put: Use, uses: Use[]): Use[] {
  const ofResource = uses.filter(({ resource }) => resource === put.resource);
  const carriers = new Set([put.job]);
  const gets = new Set<Use>();
  for (const job of carriers) {
    for (const get of ofResource) {
      if (get.verb !== 'get' || !items(child(get.node, 'passed')).map(textOf).includes(job)) continue;
      gets.add(get);
      if (!ofResource.some((use) => use.verb === 'put' && use.job === get.job)) carriers.add(get.job);
    }
  }
  return [...gets];
}

function warning(get: Use, plan: Use): Problem {
  const remedy = isObject(valueOf(child(get.node, 'params')))
    ? "Add this line to the get's `params`: plan_only: false"
    : 'Add this line to the get: params: {plan_only: false}';
  return {
    line: lineOf(get.node, ['get']),
    message: `job \`${plan.job}\` plans and then applies, so Concourse may serve this get from its cache, with the outputs from before the apply. ${remedy}`,
    refused: false,
  };
}
