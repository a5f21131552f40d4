import { stripVTControlCharacters } from 'node:util';
import type { PlanMode } from '../../engine/arguments.ts';
import type { Json } from '../../formats/json.ts';
import { printable, relay, say, secrets } from '../../log/log.ts';
import { type Plan, parsePlan } from '../../review/plan.ts';
import { sensitiveAtSource, sensitiveValues } from '../../review/sensitive.ts';
import { summarise } from '../../review/summarise.ts';
import type { Summary } from '../../review/summary.ts';
import { toTerminal } from '../../review/terminal.ts';
import type { State } from '../../stores/backend.ts';
import { guardsOf, passGuards, Refusal, type Review } from './guards.ts';
import type { Configuration } from './prepare.ts';
import type { Run } from './run.ts';

export const ABSENT =
  'The environment does not exist, so there is nothing to destroy. If that is a surprise, check env_name.';

/** What a plan's record keeps of its review. */
export interface StoredReview extends Review {
  /** Holds secrets. Absent if the engine could not print it. */
  planJson: string | undefined;
  /** What the next plan needs of this one's configuration, to tell what was edited. */
  snapshot?: Json;
}

/** The engine's plan file, which has passed the guards. */
export interface ReviewedPlan extends StoredReview {
  /** The label of the engine that made it. */
  engine: string;
  /** The state that it was made from. */
  state: State | undefined;
  destroy: boolean;
  /** For a plan from an earlier step. The old resource's plans have no ID. */
  saved?: { id?: string };
}

const mask = (text: string): string => secrets.mask(text);

/** Plans, logs the plan, summarises it, and passes it through the guards. */
export async function makePlan(
  run: Run,
  configuration: Configuration,
  state: State | undefined,
  mode: PlanMode,
  notes: string[] = [],
): Promise<ReviewedPlan> {
  const { workspace, terraform, engine } = configuration;
  const { text, warnings } = await workspace.withState(() => terraform.plan(mode));
  const review = await reviewPlanFile(run, configuration, state, text, [...warnings, ...notes]);
  return { ...review, engine: engine.release.label, state, destroy: mode.destroy };
}

/** A saved plan brings its review, which spares two starts of every provider. Today's guards hold for it too. */
export async function reviewSaved(
  run: Run,
  configuration: Configuration,
  { id, review }: { id?: string; review?: StoredReview },
  state: State | undefined,
  destroy: boolean,
): Promise<ReviewedPlan> {
  const facts = { engine: configuration.engine.release.label, state, destroy, saved: { id } };
  if (!review) {
    const text = await configuration.terraform.showText();
    return { ...(await reviewPlanFile(run, configuration, state, text, [])), ...facts };
  }
  const plan = review.planJson === undefined ? undefined : readPlan(run, review.planJson);
  relay(review.planText);
  guard(run, configuration, plan, review);
  return { ...review, ...facts };
}

export function logSummary(envName: string, summary: Summary, kind: 'plan' | 'apply' | 'destroy'): void {
  say('');
  for (const { text, colour } of toTerminal(summary, { envName, kind })) say(text, colour);
}

async function reviewPlanFile(
  run: Run,
  configuration: Configuration,
  state: State | undefined,
  coloured: string,
  warnings: string[],
): Promise<StoredReview> {
  const planJson = await configuration.terraform.showJson();
  const plan = readPlan(run, planJson);
  relay(coloured);
  const summary = summarise(plan, { warnings, outputsBefore: state?.outputs ?? {}, mask });
  const review = { summary, planJson, planText: printable(mask(stripVTControlCharacters(coloured))) };
  guard(run, configuration, plan, review);
  return review;
}

/** Terraform masks an attribute that is marked, but not a provider's copy of it in another. So this precedes the log. */
function readPlan(run: Run, planJson: string): Plan {
  const plan = parsePlan(planJson);
  secrets.add(sensitiveValues(plan));
  run.secretsForMetadata.add(sensitiveAtSource(plan));
  return plan;
}

function guard({ environment }: Run, { settings }: Configuration, plan: Plan | undefined, review: Review): void {
  try {
    passGuards(guardsOf(settings), plan, review);
  } catch (error) {
    if (error instanceof Refusal) logSummary(environment.name, review.summary, 'plan');
    throw error;
  }
}
