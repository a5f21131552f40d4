import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import type { State } from '../../stores/backend.ts';
import { stopIfAborted } from '../../concourse/abort.ts';
import type { Reply } from '../../concourse/version.ts';
import type { Operation } from '../../config/settings.ts';
import { Failure } from '../../failure.ts';
import { sha256 } from '../../formats/digest.ts';
import { archiveFile, planJsonFile, recordFile } from '../../history/files.ts';
import { printRecord } from '../../history/record.ts';
import { headline } from '../../review/headline.ts';
import { withBackend } from '../../engine/plan-file.ts';
import { packPlan } from '../../inputs/archive.ts';
import { fingerprint } from '../../inputs/fingerprint.ts';
import { watchFiles } from '../../inputs/made-files.ts';
import { LOCK_FILE, placeOverrides } from '../../inputs/prepare.ts';
import { importMissing } from './imports.ts';
import type { Job } from './job.ts';
import { ABSENT, keptChanging, REPLANS } from './messages.ts';
import { makeRecord, replyFor } from './record.ts';
import { logSummary, makePlan, review } from './review.ts';
import { newEntry } from './run.ts';
import { openSession } from './session.ts';

/** `plan_only`. */
export async function savePlan(
  job: Job,
  operation: Operation & { kind: 'plan' },
  found: State | undefined,
): Promise<Reply> {
  const { inputs, environment, run } = job;
  const { destroy, speculative, failOnChanges } = operation;
  placeOverrides(inputs);
  const absent = destroy && !found;
  const session = await openSession(job, found, speculative || absent);
  const { terraform, binding } = session;
  const configuration = fingerprint(inputs.dir);
  if (!absent) await importMissing(job, session);
  const madeFiles = speculative ? undefined : watchFiles(inputs);

  // The record must name the state that the plan was made from, and another run may write in between.
  let { state } = session;
  let warnings = await makePlan(job, terraform, { destroy });
  for (let attempt = 1; (await environment.state.head())?.tag !== state?.tag && !speculative; attempt++) {
    if (attempt > REPLANS) throw keptChanging(environment.name);
    state = await environment.state.read();
    warnings = await makePlan(job, terraform, { destroy });
  }
  const reviewed = await review(job, terraform, state, absent ? [...warnings, ABSENT] : warnings);
  const { summary } = reviewed;
  logSummary(job, summary, 'plan');
  if (failOnChanges && summary.changed) {
    throw new Failure(
      `fail_on_changes: the plan for ${environment.name} has changes (${headline(summary)}). See above.`,
    );
  }

  const original = readFileSync(terraform.planFile);
  const planFile = withBackend(original, { ...binding, config: {} }) ?? original;
  const facts = { changed: summary.changed, headline: headline(summary), checksum: sha256(planFile) };
  const entry = newEntry({
    kind: 'plan',
    ...facts,
    speculative: speculative || undefined,
    destroy: destroy || undefined,
    apart: job.settings.plansOnly || undefined,
  });
  const record = {
    ...makeRecord(job, 'plan', reviewed, state?.outputs ?? {}),
    basis: { state: state?.digest, configuration },
  };
  const files = { [recordFile(entry.id)]: printRecord(record), [planJsonFile(entry.id)]: gzipSync(reviewed.planJson) };
  if (madeFiles) {
    const placed = [join(inputs.dir, LOCK_FILE), ...inputs.overrides.map(({ to }) => to)].filter((file) =>
      existsSync(file),
    );
    files[archiveFile(entry.id)] = packPlan(planFile, [...placed, ...madeFiles()], inputs.dir);
  }
  stopIfAborted();
  return replyFor(job, await run.record({ entry }, files), record);
}
