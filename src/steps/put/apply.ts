import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import pRetry from 'p-retry';
import { aborted, stopIfAborted } from '../../concourse/abort.ts';
import type { Reply } from '../../concourse/version.ts';
import { decodeState } from '../../engine/local-state.ts';
import { saveOrKeep } from '../../engine/unsaved-state.ts';
import { Failure, messageOf } from '../../failure.ts';
import { contentDigest, isEncrypted, parseState } from '../../formats/state.ts';
import { restoreOnExit } from '../../inputs/place.ts';
import { say } from '../../log/log.ts';
import type { Environment } from '../../stores/backend.ts';
import { makePlan, type ReviewedPlan } from './plan.ts';
import type { Configuration } from './prepare.ts';
import { recordApply } from './record.ts';
import type { Run } from './run.ts';

/** Applies the plan file and records the outcome: the one path of every apply and destroy. */
export async function applyPlan(run: Run, configuration: Configuration, plan: ReviewedPlan): Promise<Reply | 'stale'> {
  const { settings, inputs, workspace, terraform } = configuration;
  await run.startApplying();
  const erroredState = join(inputs.dir, 'errored.tfstate');
  restoreOnExit(erroredState);
  rmSync(erroredState, { force: true });

  const result = await workspace.withState(
    () => terraform.apply(),
    ({ kind }) => kind === 'applied',
  );
  if (result.kind === 'stale') return 'stale';
  if (result.kind === 'applied') return recordApply(run, configuration, plan, result.warnings);

  run.ownChangesSince(plan.state);
  if (existsSync(erroredState)) await rescueState(run.environment, configuration, readFileSync(erroredState));
  stopIfAborted();
  if (!settings.deleteOnFailure || plan.destroy || !result.inResources) throw result.failure;
  throw new Failure(`${result.failure.message} ${await deleteOnFailure(run, configuration)}`);
}

/** Gives a sentence on how it went. */
async function deleteOnFailure(run: Run, configuration: Configuration): Promise<string> {
  say('delete_on_failure: destroying the environment.', 'yellow');
  try {
    await run.recordFailure();
    configuration.dropImports();
    const plan = await makePlan(run, configuration, await run.environment.state.read(), { destroy: true, whole: true });
    const result = await applyPlan(run, configuration, plan);
    if (result === 'stale') return 'delete_on_failure destroyed nothing, as another run has changed the state.';
    return 'delete_on_failure has destroyed the environment.';
  } catch (error) {
    return `delete_on_failure ${aborted.aborted ? 'was stopped' : 'failed too'}: ${messageOf(error)}`;
  }
}

/** Pushes a state that Terraform could not save. */
async function rescueState(
  environment: Environment,
  { engine, workspace }: Configuration,
  stored: Buffer,
): Promise<never> {
  const restore = `select the workspace "${environment.name}" and run: terraform state push errored.tfstate`;
  await saveOrKeep(stored, restore, async () => {
    const content = isEncrypted(stored) ? await decodeState(engine, stored, 'errored.tfstate') : stored;
    const digest = contentDigest(parseState(content, 'errored.tfstate'));
    const push = async (attempt: number): Promise<void> => {
      // A write may have succeeded although its reply was lost.
      const current = await environment.state.read();
      // The outage may have left the apply's own lock. Terraform still refuses to overwrite a newer state.
      if (!current || contentDigest(current) !== digest) await workspace.push(content, attempt <= 2);
    };
    await pRetry(push, {
      retries: 4,
      onFailedAttempt: ({ error }) => say(`Pushing the state failed. ${error.message.split('\n')[0] ?? ''}`, 'yellow'),
    });
  });
  throw new Failure(
    'Terraform could not save the state after the apply, but it has now been pushed, so nothing is lost. ' +
      'Run the job again to complete it.',
  );
}
