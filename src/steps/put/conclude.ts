import type { State } from '../../stores/backend.ts';
import { currentBuild } from '../../concourse/build.ts';
import type { Reply } from '../../concourse/version.ts';
import { Failure, messageOf } from '../../failure.ts';
import { toJson } from '../../formats/json.ts';
import { sensitiveLeaves } from '../../formats/outputs.ts';
import { addressesOf } from '../../formats/state.ts';
import { sameApply } from '../../history/append.ts';
import { recordFile } from '../../history/files.ts';
import { hasEarlierVersion } from '../../history/links.ts';
import { printRecord } from '../../history/record.ts';
import { say, secrets, warn } from '../../log/log.ts';
import { afterApply } from '../../review/after-apply.ts';
import { headline } from '../../review/headline.ts';
import { emptySummary } from '../../review/summary.ts';
import type { Planned } from './apply-plan.ts';
import type { Job } from './job.ts';
import { ABSENT, CACHE_REMEDIES } from './messages.ts';
import { makeRecord, replyFor } from './record.ts';
import { logSummary, type Review } from './review.ts';
import { newEntry, stateLeft } from './run.ts';

/** After a good apply: reads the state once, so that outputs, serial and lineage belong together, and records it. */
export async function conclude(job: Job, planned: Planned, reviewed: Review, warnings: string[]): Promise<Reply> {
  try {
    const [state] = await Promise.all([job.environment.state.read(), removeOldPlan(job)]);
    const outputs = state?.outputs ?? {};
    secrets.add(sensitiveLeaves(outputs));
    const summary = afterApply(reviewed.summary, { outputs, warnings, mask: (text) => secrets.mask(text) });
    const done = { ...reviewed, summary };

    // A destroy with targets leaves an environment, and so is an apply.
    if (!planned.destroy || (state && addressesOf(state).length > 0)) {
      return await recordApply(job, planned, done, state);
    }
    const removed = await job.workspace.remove().catch(cleanUpFailed('The empty workspace could not be deleted.'));
    return await recordAs(job, 'destroy', done, removed ? undefined : state, planned.saved?.id);
  } catch (error) {
    throw new Failure(
      `The apply succeeded and the state is saved, but the version could not be recorded. ${messageOf(error)}\n` +
        'Run the job again; check will list the state in any case.',
    );
  }
}

export async function concludeAbsent(job: Job, plan?: string): Promise<Reply> {
  await removeOldPlan(job);
  const done = { summary: emptySummary(false, [ABSENT]), planText: `${ABSENT}\n` };
  return recordAs(job, 'destroy', done, undefined, plan);
}

async function recordApply(job: Job, planned: Planned, done: Review, state: State | undefined): Promise<Reply> {
  const { run } = job;
  const outputs = state?.outputs ?? {};
  const sameOutputs = toJson(outputs) === toJson(planned.state?.outputs ?? {});
  const isNoOp =
    !done.summary.changed &&
    sameOutputs &&
    (done.summary.drift.length === 0 || state?.digest === planned.state?.digest);

  if (state && isNoOp && !planned.saved && sameApply(run.index, planned.state?.digest)) {
    const existing = await run.recordNoOp(planned.state?.digest, stateLeft(state));
    if (existing) {
      logSummary(job, done.summary, 'apply');
      return replyFor(job, existing, makeRecord(job, 'apply', done, outputs), headline(done.summary));
    }
  }

  if (!sameOutputs && hasEarlierVersion(run.index, currentBuild()?.key)) say(CACHE_REMEDIES, 'yellow');
  return recordAs(job, 'apply', done, state, planned.saved?.id);
}

async function recordAs(
  job: Job,
  kind: 'apply' | 'destroy',
  done: Omit<Review, 'planJson'>,
  state: State | undefined,
  plan: string | undefined,
): Promise<Reply> {
  const { serial, lineage, outputs = {} }: Partial<State> = kind === 'apply' && state ? state : {};
  const entry = newEntry({ kind, changed: done.summary.changed, headline: headline(done.summary), serial, lineage });
  const record = makeRecord(job, kind, done, outputs);
  const files = { [recordFile(entry.id)]: printRecord(record) };
  const recorded = await job.run.record({ entry, state: state ? stateLeft(state) : 'gone', plan }, files);
  logSummary(job, done.summary, kind);
  return replyFor(job, recorded, record);
}

/** Any apply outdates the old resource's pending plan. A policy need not allow a look at it. */
async function removeOldPlan({ environment, workspace }: Job): Promise<void> {
  if (!(await environment.oldPlan().catch(() => undefined))) return;
  await workspace.removeOldPlan().catch(cleanUpFailed("The old resource's plan could not be deleted."));
}

function cleanUpFailed(what: string): (error: unknown) => false {
  return (error) => {
    warn(`${what} ${messageOf(error)}`);
    return false;
  };
}
