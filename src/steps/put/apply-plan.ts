import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { State } from '../../stores/backend.ts';
import { aborted, stopIfAborted } from '../../concourse/abort.ts';
import type { Reply } from '../../concourse/version.ts';
import { Failure, messageOf } from '../../failure.ts';
import { say } from '../../log/log.ts';
import type { Terraform } from '../../engine/terraform.ts';
import { IMPORTS_FILE } from '../../inputs/prepare.ts';
import { conclude } from './conclude.ts';
import { watchErroredState } from './errored-state.ts';
import type { Job } from './job.ts';
import { makePlan, review } from './review.ts';

export interface Planned {
  /** The state that the plan was made from. */
  state: State | undefined;
  warnings: string[];
  destroy: boolean;
  /** For a plan from an earlier step. */
  saved?: { id?: string };
}

/** Summarises, guards, applies and records the plan file: the one path of every apply and destroy. */
export async function applyPlan(job: Job, terraform: Terraform, planned: Planned): Promise<Reply | 'stale'> {
  const { settings, workspace, run } = job;
  const [reviewed] = await Promise.all([review(job, terraform, planned.state, planned.warnings), run.applying()]);
  const rescueState = watchErroredState(job);
  const result = await workspace.during(
    () => terraform.apply(planned.saved ? 'saved' : 'fresh'),
    ({ kind }) => kind === 'applied',
  );
  if (result.kind === 'stale') return 'stale';
  if (result.kind === 'applied') {
    // Should recording fail, the state is good all the same, and check is to list it.
    run.blame(undefined);
    return conclude(job, planned, reviewed, result.warnings);
  }

  run.blame({ from: planned.state });
  await rescueState();
  stopIfAborted();
  if (!settings.deleteOnFailure || planned.destroy || !result.inResources) throw result.failure;
  throw new Failure(`${result.failure.message} ${await deleteOnFailure(job, terraform)}`);
}

/** Gives a sentence on how it went. */
async function deleteOnFailure(job: Job, terraform: Terraform): Promise<string> {
  say('delete_on_failure: destroying the environment.', 'yellow');
  try {
    await job.run.recordFailure();
    rmSync(join(job.inputs.dir, IMPORTS_FILE), { force: true });
    const state = await job.environment.state.read();
    const warnings = await makePlan(job, terraform, { destroy: true, whole: true });
    const result = await applyPlan(job, terraform, { state, warnings, destroy: true });
    if (result === 'stale') return 'delete_on_failure destroyed nothing, as another run has changed the state.';
    return 'delete_on_failure has destroyed the environment.';
  } catch (error) {
    return `delete_on_failure ${aborted.aborted ? 'was stopped' : 'failed too'}: ${messageOf(error)}`;
  }
}
