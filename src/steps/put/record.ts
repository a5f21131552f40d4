import { gzipSync } from 'node:zlib';
import pRetry from 'p-retry';
import { aborted } from '../../concourse/abort.ts';
import { currentBuild } from '../../concourse/build.ts';
import type { Reply } from '../../concourse/version.ts';
import { Failure, messageOf, Permanent } from '../../failure.ts';
import { sha256 } from '../../formats/digest.ts';
import { toJson } from '../../formats/json.ts';
import { type Outputs, sensitiveLeaves } from '../../formats/outputs.ts';
import { addressesOf, type StateHeader } from '../../formats/state.ts';
import type { NewEntry } from '../../history/append.ts';
import type { Entry } from '../../history/history-index.ts';
import { archiveFile, planJsonFile, printRecord, type RunRecord } from '../../history/record.ts';
import { hasEarlierVersion, versionOf } from '../../history/versions.ts';
import { say, secrets, warn } from '../../log/log.ts';
import { freeMemory } from '../../memory.ts';
import { headline } from '../../review/headline.ts';
import { toMarkdown } from '../../review/markdown.ts';
import { afterApply, failedSummary } from '../../review/summarise.ts';
import { emptySummary } from '../../review/summary.ts';
import type { State } from '../../stores/backend.ts';
import { auditOf, leakingOutputs, PENDING, reply, type Shown } from '../reply.ts';
import { Refusal, type Review } from './guards.ts';
import { ABSENT, logSummary, type ReviewedPlan } from './plan.ts';
import type { Configuration } from './prepare.ts';
import { type Run, stateLeft } from './run.ts';

/** How long an outage may last before the record of an apply is left to the next put. */
const PATIENCE_MS = 10 * 60_000;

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

export type Described = Review & Pick<ReviewedPlan, 'engine' | 'snapshot'>;

const mask = (text: string): string => secrets.mask(text);

export async function recordPlan(
  run: Run,
  plan: ReviewedPlan,
  { checksum, basis, archive }: PackedPlan,
  { speculative, plansOnly }: { speculative: boolean; plansOnly: boolean },
): Promise<Reply> {
  const { summary, state } = plan;
  const entry = run.newEntry({
    kind: 'plan',
    changed: summary.changed,
    headline: headline(summary),
    serial: state?.serial,
    lineage: state?.lineage,
    checksum,
    speculative: speculative || undefined,
    destroy: plan.destroy || undefined,
    plansOnly: plansOnly || undefined,
    status: summary.status,
  });
  if (!summary.status) logSummary(run.environment.name, summary, 'plan', auditOf(entry));
  // Only the put that applies a plan needs its basis and its snapshot.
  const record = { ...makeRecord(run, entry, plan, state?.outputs ?? {}), basis };
  const files = {
    ...printRecord(entry.id, speculative ? { ...record, basis: undefined, snapshot: undefined } : record),
    [planJsonFile(entry.id)]: gzipSync(plan.planJson ?? ''),
    ...(archive && { [archiveFile(entry.id)]: archive }),
  };
  return replyFor(run, await run.record({ entry }, files), record);
}

/** `on_error: report`. A plan that a guard has refused comes with its review; one that failed has none. */
export async function recordFailedPreview(run: Run, failure: Failure): Promise<Reply> {
  const refused = failure instanceof Refusal ? failure.plan : undefined;
  const summary = failedSummary(failure, mask, refused?.summary);
  const planText = refused?.planText ?? `${mask(failure.message)}\n`;
  const state = await run.environment.state.read();
  const plan = { summary, planText, state, planJson: undefined, engine: 'unknown', destroy: false };
  const packed = { checksum: sha256(planText), basis: undefined, archive: undefined };
  return recordPlan(run, plan, packed, { speculative: true, plansOnly: false });
}

/** After a good apply: reads the state once, so that outputs, serial and lineage belong together, and records it. */
export async function recordApply(
  run: Run,
  configuration: Configuration,
  plan: ReviewedPlan,
  warnings: string[],
): Promise<Reply> {
  run.applied();
  try {
    const [state] = await Promise.all([
      patiently(() => run.environment.state.read()),
      removeOldPlan(run, configuration),
    ]);
    const outputs = state?.outputs ?? {};
    secrets.add(sensitiveLeaves(outputs));
    const done = { ...plan, summary: afterApply(plan.summary, { outputs, warnings, mask }) };
    const isEmpty = !state || addressesOf(state).length === 0;
    if (leavesNothing(plan) || (plan.destroy && isEmpty)) return await recordDestroy(run, configuration, done, state);
    return await recordChange(run, done, state);
  } catch (error) {
    throw new Failure(
      `The apply succeeded and the state is saved, but the version could not be recorded. ${messageOf(error)}\n` +
        'Run the job again: the next put finishes the record.',
    );
  }
}

/** A destroy with targets leaves an environment, and so is an apply. */
export function leavesNothing({ destroy, state, summary: { counts, drift } }: ReviewedPlan): boolean {
  const gone = drift.filter(({ action }) => action === 'delete').length;
  return destroy && counts.destroy + counts.forget + gone >= (state ? addressesOf(state).length : 0);
}

/** A destroy of an environment that does not exist. */
export async function recordAbsent(run: Run, configuration: Configuration, plan?: string): Promise<Reply> {
  await removeOldPlan(run, configuration);
  const engine = configuration.engine.release.label;
  const done = { engine, summary: emptySummary(false, [ABSENT]), planText: `${ABSENT}\n` };
  return recordAs(run, { kind: 'destroy', plan }, done, undefined);
}

/** `plan_run` of a plan that has been applied. */
export async function repeatApply(run: Run, apply: Entry): Promise<Reply> {
  say(`This plan was already applied as ${apply.revision}, and the state has not changed since.`);
  const record = await run.environment.history.storedRecord(apply.id);
  await run.end();
  return replyFor(run, apply, { ...record, outputs: record.outputs() });
}

async function recordChange(run: Run, plan: ReviewedPlan, state: State | undefined): Promise<Reply> {
  const { summary } = plan;
  const outputs = state?.outputs ?? {};
  const sameOutputs = toJson(outputs) === toJson(plan.state?.outputs ?? {});
  const isNoOp =
    !summary.changed && sameOutputs && (summary.drift.length === 0 || state?.digest === plan.state?.digest);

  const existing = state && isNoOp && !plan.saved && (await patiently(() => run.recordNoOp(plan.state, state)));
  if (existing) {
    logSummary(run.environment.name, summary, 'apply');
    const masked = leakingOutputs(outputs, run.secretsForMetadata);
    return replyFor(run, existing, { engine: plan.engine, outputs, masked }, headline(summary));
  }

  if (!sameOutputs && hasEarlierVersion(run.index, currentBuild()?.key)) say(CACHE_REMEDIES, 'yellow');
  return recordAs(run, { kind: 'apply', plan: plan.saved?.revision, ...placeAmongStates(state) }, plan, state);
}

async function recordDestroy(
  run: Run,
  { workspace }: Configuration,
  plan: ReviewedPlan,
  found: State | undefined,
): Promise<Reply> {
  // Another put may have begun to make the environment anew. Its state is neither this run's to record nor to delete.
  const emptied =
    found?.lineage === plan.state?.lineage && found && addressesOf(found).length === 0 ? found : undefined;
  const removed =
    emptied && (await workspace.remove().catch(cleanUpFailed('The empty workspace could not be deleted.')));
  const facts = { kind: 'destroy', plan: plan.saved?.revision, ...placeAmongStates(emptied ?? plan.state) } as const;
  return recordAs(run, { ...facts, resources: undefined }, plan, removed ? undefined : emptied);
}

export function placeAmongStates(state: State | undefined): Partial<StateHeader> & { resources?: number } {
  return state ? { serial: state.serial, lineage: state.lineage, resources: addressesOf(state).length } : {};
}

async function recordAs(
  run: Run,
  facts: Omit<NewEntry, 'id' | 'at' | 'changed' | 'headline'> & { kind: 'apply' | 'destroy' },
  done: Described,
  state: State | undefined,
): Promise<Reply> {
  const entry = run.newEntry({ ...facts, changed: done.summary.changed, headline: headline(done.summary) });
  freeMemory();
  const record = makeRecord(run, entry, done, state?.outputs ?? {});
  const files = printRecord(entry.id, record);
  freeMemory();
  const recorded = await patiently(() => run.record({ entry, state: state ? stateLeft(state) : 'gone' }, files));
  logSummary(run.environment.name, done.summary, facts.kind, auditOf(entry));
  return replyFor(run, recorded, record);
}

export function makeRecord(
  { environment, secretsForMetadata }: Run,
  entry: NewEntry,
  { engine, summary, planText, snapshot }: Described,
  outputs: Outputs,
): RunRecord {
  const kind = entry.kind === 'failed' ? 'apply' : entry.kind;
  return {
    engine,
    outputs,
    masked: leakingOutputs(outputs, secretsForMetadata),
    summary: toJson(summary, 2),
    markdown: toMarkdown(summary, { envName: environment.name, kind, audit: auditOf(entry), planText }),
    planText,
    snapshot: kind === 'destroy' ? undefined : snapshot,
  };
}

function replyFor(
  { environment }: Run,
  entry: Entry,
  shown: Pick<Shown, 'engine' | 'outputs' | 'masked'>,
  headline = entry.headline,
): Reply {
  const note = entry.kind === 'plan' ? PENDING : undefined;
  return reply(versionOf(environment.name, entry), { ...shown, headline, note, audit: auditOf(entry) });
}

/** Once something is applied, giving up costs a version, so this outlasts an outage. */
function patiently<T>(attempt: () => Promise<T>): Promise<T> {
  return pRetry(attempt, {
    retries: Infinity,
    maxRetryTime: PATIENCE_MS,
    maxTimeout: 15_000,
    shouldRetry({ error }) {
      if (aborted.aborted || error instanceof Permanent || !(error instanceof Failure)) return false;
      say(`The version could not be recorded; trying again. ${error.message.split('\n', 1).join()}`, 'yellow');
      return true;
    },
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
