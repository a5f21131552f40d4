import type { OldPlan, State } from '../../stores/backend.ts';
import { Failure } from '../../failure.ts';
import { sha256 } from '../../formats/digest.ts';
import { archiveFile } from '../../history/files.ts';
import type { Entry } from '../../history/history-index.ts';
import { pendingPlan } from '../../history/links.ts';
import { choosePlan, PLAN_AGAIN, requirePlanVersion } from '../../history/saved-plan.ts';
import type { Summary } from '../../review/summary.ts';
import { type PlanFile, unpackPlan } from '../../inputs/archive.ts';
import type { Fingerprint } from '../../inputs/fingerprint.ts';
import type { Job } from './job.ts';

export interface SavedPlan {
  /** For messages. */
  name: string;
  planFile: Buffer;
  files: PlanFile[];
  warnings: string[];
  /** The old resource's plans have neither. */
  id?: string;
  configuration?: Fingerprint;
}

export function stale(planName: string): Failure {
  return new Failure(`${planName} is stale: the state has changed since it was made. ${PLAN_AGAIN}`);
}

/** The plan that `plan_run` is to apply, or the entry that has applied it. */
export async function loadPlan(
  job: Job,
  destroy: boolean,
  state: State | undefined,
): Promise<SavedPlan | { appliedBy: Entry }> {
  const { inputs, environment, release, run } = job;
  const { name: envName, history } = environment;
  const version = inputs.planVersion;
  if (version) requirePlanVersion(version, envName);

  const mayBeOld = version ? !version.revision : !pendingPlan(run.index);
  // Once there is a history, a policy that hides the old resource's workspace must not fail a retry.
  const unlessRetry = (error: unknown): undefined => {
    if (run.index.entries.length === 0) throw error;
  };
  const old = mayBeOld ? await environment.oldPlan().catch(unlessRetry) : undefined;
  if (old && (version?.plan_checksum === undefined || version.plan_checksum === sha256(old.planFile))) {
    return fromOld(job, old, destroy);
  }

  const { plan, appliedBy } = choosePlan(run.index, { envName, destroy, version, stateDigest: state?.digest });
  if (appliedBy) return { appliedBy };
  const name = `Plan ${plan.revision} of ${envName}`;
  const [record, archive] = await Promise.all([history.record(plan.id), history.file(archiveFile(plan.id))]);
  if (record.basis?.state !== state?.digest) throw stale(name);
  if (record.engine !== release.label) {
    throw new Failure(`${name} was made by ${record.engine}, and ${release.label} cannot apply it. ${PLAN_AGAIN}`);
  }
  const { planFile, files } = unpackPlan(archive, inputs);
  if (sha256(planFile) !== plan.checksum) {
    throw new Failure(`${name} is damaged: its archive holds a plan with another checksum. ${PLAN_AGAIN}`);
  }
  const { warnings } = JSON.parse(record.summary) as Summary;
  return { name, planFile, files, warnings, id: plan.id, configuration: record.basis?.configuration };
}

function fromOld({ environment, run }: Job, { planFile }: OldPlan, destroy: boolean): SavedPlan {
  const name = `The old resource's plan of ${environment.name}`;
  const later = pendingPlan(run.index);
  if (later) throw new Failure(`${name} was superseded by plan ${later.revision}. ${PLAN_AGAIN}`);
  if (destroy) throw new Failure(`${name} is not a destroy plan. Plan again with plan_only and action: destroy.`);
  return { name, planFile, files: [], warnings: [] };
}
