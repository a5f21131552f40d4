import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import type { Version } from '../../concourse/version.ts';
import { initialisedBackend } from '../../engine/binding.ts';
import { withBackend } from '../../engine/plan-file.ts';
import { Failure } from '../../failure.ts';
import { sha256 } from '../../formats/digest.ts';
import { parseJson } from '../../formats/json.ts';
import { archiveFile, planJsonFile } from '../../history/files.ts';
import type { Entry, Index } from '../../history/history-index.ts';
import { pendingPlan } from '../../history/links.ts';
import { choosePlan, PLAN_AGAIN, requirePlanVersion } from '../../history/saved-plan.ts';
import { entryOf } from '../../history/versions.ts';
import { packPlan, type PlanFile, unpackPlan } from '../../inputs/archive.ts';
import { changedSince, type Fingerprint, fingerprint } from '../../inputs/fingerprint.ts';
import { watchFiles } from '../../inputs/made-files.ts';
import { place } from '../../inputs/place.ts';
import { LOCK_FILE, placeOverrides } from '../../inputs/prepare.ts';
import { limits } from '../../limits.ts';
import type { Summary } from '../../review/summary.ts';
import type { Environment, OldPlan, State } from '../../stores/backend.ts';
import type { StoredReview } from './plan.ts';
import type { Configuration } from './prepare.ts';
import type { PackedPlan } from './record.ts';
import type { Run } from './run.ts';

export interface SavedPlan {
  /** For messages. */
  name: string;
  planFile: Buffer;
  files: PlanFile[];
  /** The old resource's plans have none of these. */
  id?: string;
  configuration?: Fingerprint;
  review?: StoredReview;
}

/** Call this between init and planning, and its result after: it packs the plan with the files that planning made. */
export function watchPlanning(
  { inputs, terraform, binding }: Configuration,
  speculative: boolean,
): Promise<(state: State | undefined) => Promise<PackedPlan>> {
  const configuration = fingerprint(inputs.dir);
  const madeFiles = speculative ? undefined : watchFiles(inputs);
  return Promise.resolve((state) => {
    const original = readFileSync(terraform.planFile);
    const planFile = withBackend(original, { ...binding, config: {} }) ?? original;
    const placed = [join(inputs.dir, LOCK_FILE), ...inputs.overrides.map(({ to }) => to)].filter((file) =>
      existsSync(file),
    );
    return Promise.resolve({
      checksum: sha256(planFile),
      basis: { state: state?.digest, configuration },
      archive: madeFiles && packPlan(planFile, [...placed, ...madeFiles()], inputs.dir),
    });
  });
}

/** The label of the engine that made the plan which `plan_run` is about to ask for, if that plan is still pending. */
export async function plannedEngine(
  { history }: Environment,
  index: Index,
  version: Version | undefined,
): Promise<string | undefined> {
  const pending = pendingPlan(index);
  if (!pending || (version && entryOf(index, version) !== pending)) return undefined;
  return (await history.record(pending.id)).engine;
}

/** The plan that `plan_run` is to apply, or the entry that has applied it. */
export async function loadPlan(
  run: Run,
  { inputs, engine }: Configuration,
  destroy: boolean,
  state: State | undefined,
): Promise<SavedPlan | { appliedBy: Entry }> {
  const { environment } = run;
  const { name: envName, history } = environment;
  const version = inputs.planVersion;
  if (version) requirePlanVersion(version, envName);

  const mayBeOld = version ? !version.revision : !pendingPlan(run.index);
  // Once there is a history, a policy that hides the old resource's workspace must not fail a retry.
  const unlessRetry = (error: unknown): undefined => {
    if (run.index.entries.length === 0) throw error;
  };
  const old = mayBeOld ? await environment.oldPlan?.().catch(unlessRetry) : undefined;
  if (old && (version?.plan_checksum === undefined || version.plan_checksum === sha256(old.planFile))) {
    return fromOld(run, old, destroy);
  }

  const { plan, appliedBy } = choosePlan(run.index, { envName, destroy, version, stateDigest: state?.digest });
  if (appliedBy) return { appliedBy };
  const name = `Plan ${plan.revision} of ${envName}`;
  const [record, archive, planJsonGz] = await Promise.all([
    history.record(plan.id),
    history.file(archiveFile(plan.id)),
    history.file(planJsonFile(plan.id)),
  ]);
  if (record.basis?.state !== state?.digest) throw stale(name);
  if (record.engine !== engine.release.label) {
    throw new Failure(
      `${name} was made by ${record.engine}, and ${engine.release.label} cannot apply it. ${PLAN_AGAIN}`,
    );
  }
  const { planFile, files } = unpackPlan(archive, inputs);
  if (sha256(planFile) !== plan.checksum) {
    throw new Failure(`${name} is damaged: its archive holds a plan with another checksum. ${PLAN_AGAIN}`);
  }
  const review = {
    summary: parseJson(record.summary) as unknown as Summary,
    planText: record.planText,
    planJson: gunzipSync(planJsonGz, { maxOutputLength: limits.planBytes }).toString() || undefined,
  };
  return { name, planFile, files, review, id: plan.id, configuration: record.basis?.configuration };
}

/** Initialises the configuration as it was planned, and puts the plan file in place. Gives the state after init. */
export async function restorePlan(
  run: Run,
  configuration: Configuration,
  saved: SavedPlan,
  found: State | undefined,
): Promise<State | undefined> {
  const { inputs } = configuration;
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
  const state = await configuration.init(run, found);
  restore(saved.files.filter(inModules));

  const { terraform, binding } = configuration;
  const planFile = withBackend(saved.planFile, { ...binding, config: initialisedBackend(inputs.dir) ?? {} });
  if (!planFile && binding.type === 'local') {
    throw new Failure(
      'storage cannot apply an encrypted plan. Remove the plan block from TF_ENCRYPTION, and plan again.',
    );
  }
  writeFileSync(terraform.planFile, planFile ?? saved.planFile, { mode: 0o600 });
  return state;
}

export function stale(planName: string): Failure {
  return new Failure(`${planName} is stale: the state has changed since it was made. ${PLAN_AGAIN}`);
}

function fromOld({ environment, index }: Run, { planFile }: OldPlan, destroy: boolean): SavedPlan {
  const name = `The old resource's plan of ${environment.name}`;
  const later = pendingPlan(index);
  if (later) throw new Failure(`${name} was superseded by plan ${later.revision}. ${PLAN_AGAIN}`);
  if (destroy) throw new Failure(`${name} is not a destroy plan. Plan again with plan_only and action: destroy.`);
  return { name, planFile, files: [] };
}
