import { stripVTControlCharacters } from 'node:util';
import type { State } from '../../stores/backend.ts';
import { Failure } from '../../failure.ts';
import { printable, relay, say, secrets } from '../../log/log.ts';
import { parsePlan } from '../../review/plan.ts';
import { protectedChanges } from '../../review/protect.ts';
import { sensitiveAtSource, sensitiveValues } from '../../review/sensitive.ts';
import { summarise } from '../../review/summarise.ts';
import type { Summary } from '../../review/summary.ts';
import { toTerminal } from '../../review/terminal.ts';
import type { PlanMode } from '../../engine/arguments.ts';
import type { Terraform } from '../../engine/terraform.ts';
import type { Job } from './job.ts';

const LISTED = 20;

export interface Review {
  summary: Summary;
  planText: string;
  /** Holds secrets. */
  planJson: string;
}

/** Makes a plan, and gives Terraform's warnings. */
export function makePlan({ workspace }: Job, terraform: Terraform, mode: PlanMode): Promise<string[]> {
  return workspace.during(() => terraform.plan(mode));
}

/** Logs and summarises the plan file, and fails if it touches what is protected. */
export async function review(
  job: Job,
  terraform: Terraform,
  state: State | undefined,
  warnings: string[],
): Promise<Review> {
  const [planJson, coloured] = await Promise.all([terraform.show('json'), terraform.show('text')]);
  const plan = parsePlan(planJson);
  // Terraform masks an attribute that is marked, but not a provider's copy of it in another.
  secrets.add(sensitiveValues(plan));
  job.unshown.add(sensitiveAtSource(plan));
  const mask = (text: string): string => secrets.mask(text);
  relay(coloured);
  const summary = summarise(plan, { warnings, outputsBefore: state?.outputs ?? {}, mask });

  const refused = protectedChanges(plan, job.settings.protect);
  if (refused.length > 0) {
    logSummary(job, summary, 'plan');
    const lines = refused
      .slice(0, LISTED)
      .map(({ address, action, pattern }) => `  ${address}: ${action} (${pattern})`);
    if (refused.length > LISTED) lines.push(`  and ${refused.length - LISTED} more`);
    throw new Failure(
      `protect: the plan would delete or replace what is protected, so it was neither saved nor applied:\n${lines.join('\n')}\n` +
        'Change the configuration, or remove the pattern from protect if this is meant.',
    );
  }
  return { summary, planJson, planText: printable(mask(stripVTControlCharacters(coloured))) };
}

export function logSummary({ environment }: Job, summary: Summary, kind: 'plan' | 'apply' | 'destroy'): void {
  say('');
  for (const { text, colour } of toTerminal(summary, { envName: environment.name, kind })) say(text, colour);
}
