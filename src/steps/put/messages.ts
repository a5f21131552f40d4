import { Failure } from '../../failure.ts';

/** How often a plan is made again because another run wrote the state. */
export const REPLANS = 8;

export const ABSENT =
  'The environment does not exist, so there is nothing to destroy. If that is a surprise, check env_name.';

export const CACHE_REMEDIES = `This build made an earlier version, and this apply changed the outputs since. A later job's get with passed: may
be handed that version, and Concourse may serve it from its cache, with the old outputs. Unless you have, do one of these:
  1. put plans on a second resource, whose source has  check_for: [plan]
  2. add  params: {plan_only: false}  to the get that has passed:
  3. add  no_get: true  to the put that plans`;

export function keptChanging(envName: string): Failure {
  return new Failure(
    `The state of ${envName} changed under each of ${REPLANS + 1} plans, as other runs keep applying. ` +
      'Set lock_timeout, so that puts take turns.',
  );
}
