import type { State } from '../../stores/backend.ts';
import type { Reply } from '../../concourse/version.ts';
import { say } from '../../log/log.ts';
import { placeOverrides } from '../../inputs/prepare.ts';
import { applyPlan } from './apply-plan.ts';
import { concludeAbsent } from './conclude.ts';
import { importMissing } from './imports.ts';
import type { Job } from './job.ts';
import { keptChanging, REPLANS } from './messages.ts';
import { makePlan } from './review.ts';
import { openSession } from './session.ts';

/** A put with neither `plan_only` nor `plan_run`: plans and applies, again if another run made the plan stale. */
export async function applyDirectly(job: Job, destroy: boolean, found: State | undefined): Promise<Reply> {
  if (destroy && !found) return concludeAbsent(job);
  placeOverrides(job.inputs);
  const session = await openSession(job, found);
  let state = await importMissing(job, session);

  for (let attempt = 0; attempt <= REPLANS; attempt++) {
    const warnings = await makePlan(job, session.terraform, { destroy });
    const result = await applyPlan(job, session.terraform, { state, warnings, destroy });
    if (result !== 'stale') return result;
    say('Another run has changed the state. Planning again.', 'yellow');
    state = await job.environment.state.read();
  }
  throw keptChanging(job.environment.name);
}
