import type { Version } from '../concourse/version.ts';
import { Failure } from '../failure.ts';
import type { Entry, Index } from './history-index.ts';
import { entriesAfter, pendingPlan } from './links.ts';
import { entryOf } from './versions.ts';

export interface PlanRequest {
  envName: string;
  destroy: boolean;
  /** From `plan_version_file`. */
  version: Version | undefined;
  stateDigest: string | undefined;
}

export const PLAN_AGAIN = 'Plan again with plan_only: true, and review the new plan.';

/** The plan that `plan_run` applies, or, for a retry, the entry that has applied it. Anything else is refused. */
export function choosePlan(index: Index, request: PlanRequest): { plan: Entry; appliedBy?: Entry } {
  const plan = findPlan(index, request);
  const name = `Plan ${plan.revision} of ${request.envName}`;
  if (plan.speculative) {
    throw new Failure(`${name} is speculative, and can never be applied. Plan again without speculative: true.`);
  }
  if (plan.destroy && !request.destroy) {
    throw new Failure(`${name} destroys the environment. To apply it, add action: destroy beside plan_run.`);
  }
  if (!plan.destroy && request.destroy) {
    throw new Failure(`${name} is not a destroy plan. Remove action: destroy, or plan again with it.`);
  }
  if (plan === pendingPlan(index)) return { plan };

  const later = entriesAfter(index, plan).filter(({ kind, speculative }) => kind !== 'failed' && !speculative);
  const appliedBy = later.find(({ id }) => id === plan.appliedBy);
  if (!appliedBy) {
    const [next] = later;
    const by = next ? `${next.kind} ${next.revision}` : 'a later version';
    const stale = next?.kind !== 'plan' && next?.changed ? ', which changed the state: the plan is stale' : '';
    throw new Failure(`${name} was superseded by ${by}${stale}. ${PLAN_AGAIN}`);
  }
  const unchanged =
    index.state?.digest === request.stateDigest && (index.state?.by ?? later.at(-1)?.id) === appliedBy.id;
  if (unchanged) return { plan, appliedBy };
  throw new Failure(
    `${name} was already applied as ${appliedBy.revision}, and the state has changed since. ${PLAN_AGAIN}`,
  );
}

/** Refuses a `plan_version_file` that cannot name a plan of this environment, whoever stored the plan. */
export function requirePlanVersion(version: Version, envName: string): void {
  if (version.env_name !== envName) {
    throw new Failure(
      `plan_version_file: the plan is of another environment, ${version.env_name}, but this put is for ${envName}. ` +
        'Give both steps the same env_name.',
    );
  }
  if (version.plan_only !== 'true') {
    throw new Failure('plan_version_file: that version is not a plan. Get the version of the put that has plan_only.');
  }
}

function findPlan(index: Index, { envName, version }: PlanRequest): Entry {
  if (version) {
    const plan = entryOf(index, version);
    if (plan?.kind === 'plan' && plan.checksum === version.plan_checksum) return plan;
    const pruned = !plan && parseInt(version.revision ?? '') <= index.count;
    const cause = pruned ? 'was pruned from the history (see history.keep)' : 'is missing from the history';
    throw new Failure(
      `plan_version_file: plan ${version.revision ?? version.plan_checksum ?? ''} ${cause}. ${PLAN_AGAIN}`,
    );
  }
  const plans = index.entries.filter(({ kind }) => kind === 'plan');
  const plan = plans.findLast(({ speculative }) => !speculative) ?? plans.at(-1);
  if (!plan) throw new Failure(`plan_run: ${envName} has no saved plan. Run a put with plan_only: true first.`);
  return plan;
}
