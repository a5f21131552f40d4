import type { Environment } from '../../stores/backend.ts';
import type { GetSettings } from '../../config/settings.ts';
import { Failure } from '../../failure.ts';
import { planJsonFile } from '../../history/files.ts';
import type { Entry, Index } from '../../history/history-index.ts';
import { followingApply, isPurged, linkedApply } from '../../history/links.ts';
import { PENDING } from '../reply.ts';
import type { Contents } from './files.ts';

/** A version has its own summary, and the outputs of the apply that it is linked to, if any. */
export async function fromRecords(
  { name, history }: Environment,
  index: Index,
  entry: Entry,
  { requireApplied }: GetSettings,
): Promise<Contents> {
  const mustBeApplied = requireApplied && entry.kind === 'plan';
  const applied = (mustBeApplied ? followingApply(index, entry) : linkedApply(index, entry)) ?? entry;
  const pending = applied.kind === 'plan';
  if (mustBeApplied && pending && entry.changed) throw notApplied(`Plan ${entry.revision} of ${name}`);
  if (isPurged(index, applied)) {
    throw new Failure(
      `${name} was destroyed after version ${entry.revision}, and its outputs were deleted with it. Get a later version.`,
    );
  }

  const described = isPurged(index, entry) ? applied : entry;
  const outputRecord = history.record(applied.id);
  const [{ outputs, masked }, own] = await Promise.all([
    outputRecord,
    described === applied ? outputRecord : history.record(described.id),
  ]);
  const plan = entry.kind === 'plan' ? entry : index.entries.find(({ appliedBy }) => appliedBy === entry.id);
  return {
    ...own,
    outputs,
    masked,
    changed: described.changed,
    headline: described.headline,
    note: pending
      ? PENDING
      : applied === entry
        ? undefined
        : `The outputs are those of ${applied.kind} ${applied.revision}.`,
    serial: index.state?.by === applied.id ? index.state.serial : applied.serial,
    planJsonGz: async () => (plan && !isPurged(index, plan) ? history.file(planJsonFile(plan.id)) : undefined),
  };
}

export function notApplied(plan: string): Failure {
  return new Failure(
    `${plan} has not been applied yet, and plan_only: false asks for the outputs of its apply. ` +
      'Apply it first, or remove plan_only: false to get the plan itself.',
  );
}
