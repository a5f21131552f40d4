import { gzipSync } from 'node:zlib';
import { currentBuild } from '../../concourse/build.ts';
import type { Reply } from '../../concourse/version.ts';
import { Failure, messageOf } from '../../failure.ts';
import { sha256 } from '../../formats/digest.ts';
import { toJson } from '../../formats/json.ts';
import { type Outputs, sensitiveLeaves } from '../../formats/outputs.ts';
import { addressesOf } from '../../formats/state.ts';
import { sameApply } from '../../history/append.ts';
import { archiveFile, planJsonFile, recordFile } from '../../history/files.ts';
import type { Entry } from '../../history/history-index.ts';
import { hasEarlierVersion } from '../../history/links.ts';
import { printRecord, type RunRecord } from '../../history/record.ts';
import { versionOf } from '../../history/versions.ts';
import { say, secrets, warn } from '../../log/log.ts';
import { afterApply } from '../../review/after-apply.ts';
import { headline } from '../../review/headline.ts';
import { toMarkdown } from '../../review/markdown.ts';
import { emptySummary } from '../../review/summary.ts';
import type { State } from '../../stores/backend.ts';
import { leakingOutputs, PENDING, reply } from '../reply.ts';
import type { Review } from './guards.ts';
import { ABSENT, logSummary, type ReviewedPlan } from './plan.ts';
import type { Configuration } from './prepare.ts';
import { newEntry, type Run, stateLeft } from './run.ts';

const CACHE_REMEDIES = `This build made an earlier version, and this apply changed the outputs since. A later job's get with passed: may
be handed that version, and Concourse may serve it from its cache, with the old outputs. Unless you have, do one of these:
  1. put plans on a second resource, whose source has  check_for: [plan]
  2. add  params: {plan_only: false}  to the get that has passed:
  3. add  no_get: true  to the put that plans`;

/** What is stored of a plan file. A preview has no archive. */
export interface PackedPlan {
  checksum: string;
  basis: RunRecord['basis'];
  archive: Buffer | undefined;
}

type Described = Review & Pick<ReviewedPlan, 'engine' | 'snapshot'>;

export async function recordPlan(
  run: Run,
  plan: ReviewedPlan,
  { checksum, basis, archive }: PackedPlan,
  { speculative, plansOnly }: { speculative: boolean; plansOnly: boolean },
): Promise<Reply> {
  const entry = newEntry({
    kind: 'plan',
    changed: plan.summary.changed,
    headline: headline(plan.summary),
    checksum,
    speculative: speculative || undefined,
    destroy: plan.destroy || undefined,
    apart: plansOnly || undefined,
  });
  const record = { ...makeRecord(run, 'plan', plan, plan.state?.outputs ?? {}), basis };
  const files = {
    [recordFile(entry.id)]: printRecord(record),
    [planJsonFile(entry.id)]: gzipSync(plan.planJson ?? ''),
    ...(archive && { [archiveFile(entry.id)]: archive }),
  };
  return replyFor(run, await run.record({ entry }, files), record);
}

/** `on_error: report`. A plan that a guard has refused comes with its review; one that failed has none. */
export async function recordFailedPreview(run: Run, failure: Failure, refused: Review | undefined): Promise<Reply> {
  const reason = secrets.mask(failure.message);
  const review = refused ?? { summary: emptySummary(false, []), planText: `${reason}\n` };
  const summary = { ...review.summary, warnings: [reason, ...review.summary.warnings] };
  const plan = { ...review, summary, planJson: undefined, engine: 'unknown', destroy: false };
  const packed = { checksum: sha256(reason), basis: undefined, archive: undefined };
  const state = await run.environment.state.read();
  return recordPlan(run, { ...plan, state }, packed, { speculative: true, plansOnly: false });
}

/** After a good apply: reads the state once, so that outputs, serial and lineage belong together, and records it. */
export async function recordApply(
  run: Run,
  configuration: Configuration,
  plan: ReviewedPlan,
  warnings: string[],
): Promise<Reply> {
  // Should recording fail, the state is good all the same, and check is to list it.
  run.disownChanges();
  try {
    const [state] = await Promise.all([run.environment.state.read(), removeOldPlan(run, configuration)]);
    const outputs = state?.outputs ?? {};
    secrets.add(sensitiveLeaves(outputs));
    const summary = afterApply(plan.summary, { outputs, warnings, mask: (text) => secrets.mask(text) });
    const done = { ...plan, summary };

    // A destroy with targets leaves an environment, and so is an apply.
    if (!plan.destroy || (state && addressesOf(state).length > 0)) return await recordChange(run, done, state);
    const removed = await configuration.workspace
      .remove()
      .catch(cleanUpFailed('The empty workspace could not be deleted.'));
    return await recordAs(run, 'destroy', done, removed ? undefined : state, plan.saved?.id);
  } catch (error) {
    throw new Failure(
      `The apply succeeded and the state is saved, but the version could not be recorded. ${messageOf(error)}\n` +
        'Run the job again; check will list the state in any case.',
    );
  }
}

/** A destroy of an environment that does not exist. */
export async function recordAbsent(run: Run, configuration: Configuration, planId?: string): Promise<Reply> {
  await removeOldPlan(run, configuration);
  const engine = configuration.engine.release.label;
  const done = { engine, summary: emptySummary(false, [ABSENT]), planText: `${ABSENT}\n` };
  return recordAs(run, 'destroy', done, undefined, planId);
}

/** `plan_run` of a plan that has been applied. */
export async function repeatApply(run: Run, apply: Entry): Promise<Reply> {
  say(`This plan was already applied as ${apply.revision}, and the state has not changed since.`);
  const record = await run.environment.history.record(apply.id);
  await run.end((index) => index);
  return replyFor(run, apply, record);
}

async function recordChange(run: Run, plan: ReviewedPlan, state: State | undefined): Promise<Reply> {
  const { summary } = plan;
  const outputs = state?.outputs ?? {};
  const sameOutputs = toJson(outputs) === toJson(plan.state?.outputs ?? {});
  const isNoOp =
    !summary.changed && sameOutputs && (summary.drift.length === 0 || state?.digest === plan.state?.digest);

  if (state && isNoOp && !plan.saved && sameApply(run.index, plan.state?.digest)) {
    const existing = await run.recordNoOp(plan.state?.digest, stateLeft(state));
    if (existing) {
      logSummary(run.environment.name, summary, 'apply');
      return replyFor(run, existing, makeRecord(run, 'apply', plan, outputs), headline(summary));
    }
  }

  if (!sameOutputs && hasEarlierVersion(run.index, currentBuild()?.key)) say(CACHE_REMEDIES, 'yellow');
  return recordAs(run, 'apply', plan, state, plan.saved?.id);
}

async function recordAs(
  run: Run,
  kind: 'apply' | 'destroy',
  done: Described,
  state: State | undefined,
  plan: string | undefined,
): Promise<Reply> {
  const { serial, lineage, outputs = {} }: Partial<State> = kind === 'apply' && state ? state : {};
  const entry = newEntry({ kind, changed: done.summary.changed, headline: headline(done.summary), serial, lineage });
  const record = makeRecord(run, kind, done, outputs);
  const files = { [recordFile(entry.id)]: printRecord(record) };
  const recorded = await run.record({ entry, state: state ? stateLeft(state) : 'gone', plan }, files);
  logSummary(run.environment.name, done.summary, kind);
  return replyFor(run, recorded, record);
}

function makeRecord(
  { environment, secretsForMetadata }: Run,
  kind: 'plan' | 'apply' | 'destroy',
  { engine, summary, planText }: Described,
  outputs: Outputs,
): RunRecord {
  return {
    engine,
    build: currentBuild()?.key,
    outputs,
    masked: leakingOutputs(outputs, secretsForMetadata),
    summary: toJson(summary, 2),
    markdown: toMarkdown(summary, { envName: environment.name, kind }),
    planText,
  };
}

function replyFor({ environment }: Run, entry: Entry, record: RunRecord, headline = entry.headline): Reply {
  return reply(versionOf(environment.name, entry), {
    ...record,
    headline,
    note: entry.kind === 'plan' ? PENDING : undefined,
  });
}

/** Any apply outdates the old resource's pending plan. A policy need not allow a look at it. */
async function removeOldPlan({ environment }: Run, { engine, settings }: Configuration): Promise<void> {
  const old = await environment.oldPlan?.().catch(() => undefined);
  await old
    ?.remove(engine, settings.lockTimeoutMs)
    .catch(cleanUpFailed("The old resource's plan could not be deleted."));
}

function cleanUpFailed(what: string): (error: unknown) => false {
  return (error) => {
    warn(`${what} ${messageOf(error)}`);
    return false;
  };
}
