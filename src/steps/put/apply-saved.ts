import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { State } from '../../stores/backend.ts';
import type { Reply } from '../../concourse/version.ts';
import { Failure } from '../../failure.ts';
import { PLAN_AGAIN } from '../../history/saved-plan.ts';
import { say } from '../../log/log.ts';
import { initialisedBackend } from '../../engine/binding.ts';
import { withBackend } from '../../engine/plan-file.ts';
import type { PlanFile } from '../../inputs/archive.ts';
import { changedSince } from '../../inputs/fingerprint.ts';
import { place } from '../../inputs/place.ts';
import { placeOverrides } from '../../inputs/prepare.ts';
import { applyPlan } from './apply-plan.ts';
import { concludeAbsent } from './conclude.ts';
import type { Job } from './job.ts';
import { loadPlan, stale } from './load-plan.ts';
import { replyFor } from './record.ts';
import { openSession } from './session.ts';

/** `plan_run`: restores the saved plan with its files, and applies exactly that. */
export async function applySaved(job: Job, destroy: boolean, found: State | undefined): Promise<Reply> {
  const { inputs, environment, run } = job;
  const saved = await loadPlan(job, destroy, found);
  if ('appliedBy' in saved) {
    say(`This plan was already applied as ${saved.appliedBy.revision}, and the state has not changed since.`);
    const record = await environment.history.record(saved.appliedBy.id);
    await run.end((index) => index);
    return replyFor(job, saved.appliedBy, record);
  }
  if (destroy && !found) return concludeAbsent(job, saved.id);

  // Files that planning wrote into a downloaded module have to wait until init has downloaded it again.
  const inModules = ({ path }: PlanFile): boolean => path.startsWith(join(inputs.dir, '.terraform/'));
  const restore = (files: PlanFile[]): void => files.forEach(({ path, content, mode }) => place(path, content, mode));
  restore(saved.files.filter((file) => !inModules(file)));
  placeOverrides(inputs);
  const changed = saved.configuration ? changedSince(inputs.dir, saved.configuration) : [];
  if (changed.length > 0) {
    throw new Failure(
      `${saved.name} was made from another configuration. These files differ: ${changed.slice(0, 10).join(', ')}. ` +
        `Get the configuration with passed: from the job that planned. Or: ${PLAN_AGAIN}`,
    );
  }
  const { terraform, binding, state } = await openSession(job, found);
  restore(saved.files.filter(inModules));

  const planFile = withBackend(saved.planFile, { ...binding, config: initialisedBackend(inputs.dir) ?? {} });
  if (!planFile && binding.type === 'local') {
    throw new Failure(
      'storage cannot apply an encrypted plan. Remove the plan block from TF_ENCRYPTION, and plan again.',
    );
  }
  writeFileSync(terraform.planFile, planFile ?? saved.planFile, { mode: 0o600 });
  say(`Applying: ${saved.name}.`, 'bold');
  const result = await applyPlan(job, terraform, { state, warnings: saved.warnings, destroy, saved });
  if (result === 'stale') throw stale(saved.name);
  return result;
}
