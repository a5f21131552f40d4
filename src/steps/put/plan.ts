import { stripVTControlCharacters } from 'node:util';
import { stopIfAborted } from '../../concourse/abort.ts';
import type { PlanMode } from '../../engine/arguments.ts';
import { Failure, messageOf } from '../../failure.ts';
import type { Json } from '../../formats/json.ts';
import { resourcesOf } from '../../formats/state.ts';
import { sameApply } from '../../history/append.ts';
import { printable, relay, say, secrets, warn } from '../../log/log.ts';
import { freeMemory } from '../../memory.ts';
import { actionOf, objectChanges } from '../../review/actions.ts';
import { readSources } from '../../review/configuration.ts';
import { plainSummary } from '../../review/plan-text.ts';
import { type Plan, parsePlan } from '../../review/plan.ts';
import { unmatchedPatterns } from '../../review/protect.ts';
import { sensitiveAtSource, sensitiveInState, sensitiveValues, withoutShortSecrets } from '../../review/sensitive.ts';
import { review, type SummaryContext } from '../../review/summarise.ts';
import type { Audit, Summary } from '../../review/summary.ts';
import { toTerminal } from '../../review/terminal.ts';
import { hasDigest, type State } from '../../stores/backend.ts';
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

/** What the draft of an apply's record needs of the plan's JSON, which is too large to keep. */
export interface Effects {
  objects: { address: string; deposed?: string; stays: boolean }[];
  hasSensitive: boolean;
}

/** The engine's plan file, which has passed the guards. */
export interface ReviewedPlan extends StoredReview {
  /** The label of the engine that made it. */
  engine: string;
  /** The state that it was made from. */
  state: State | undefined;
  destroy: boolean;
  /** Absent if the engine could not print the plan as JSON. */
  effects?: Effects;
  /** For a plan from an earlier step. The old resource's plans have no ID. */
  saved?: { revision?: string };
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
  const reviewed = await reviewPlanFile(run, configuration, {
    state,
    destroy: mode.destroy,
    text,
    warnings: [...warnings, ...notes],
  });
  return { ...reviewed, engine: engine.release.label, state, destroy: mode.destroy };
}

/** A saved plan brings its review, which spares two starts of every provider. Today's guards hold for it too. */
export async function reviewSaved(
  run: Run,
  configuration: Configuration,
  { revision, review: stored }: { revision?: string; review?: StoredReview },
  state: State | undefined,
  destroy: boolean,
): Promise<ReviewedPlan> {
  const facts = { engine: configuration.engine.release.label, state, destroy, saved: { revision } };
  if (!stored) {
    const text = await configuration.terraform.showText();
    return { ...(await reviewPlanFile(run, configuration, { state, destroy, text, warnings: [] })), ...facts };
  }
  const plan = stored.planJson === undefined ? undefined : parsePlan(stored.planJson);
  learnSecrets(run, plan, state);
  relay(stored.planText);
  for (const warning of protectWarnings(configuration, plan)) {
    if (!stored.summary.warnings.includes(warning)) warn(warning);
  }
  guard(run, configuration, plan, stored);
  return { ...stored, ...facts, planJson: undefined, effects: plan && effectsOf(plan, stored.planJson ?? '') };
}

export function logSummary(envName: string, summary: Summary, kind: 'plan' | 'apply' | 'destroy', audit?: Audit): void {
  say('');
  for (const { text, colour } of toTerminal(summary, { envName, kind, audit })) say(text, colour);
}

/** What the engine has said of the plan file that it holds. */
interface Planned {
  state: State | undefined;
  destroy: boolean;
  /** In colour, and not yet masked. */
  text: string;
  warnings: string[];
}

/** Nothing that goes wrong with the summary stops a plan that the engine allows; only a guard does. */
async function reviewPlanFile(
  run: Run,
  configuration: Configuration,
  planned: Planned,
): Promise<StoredReview & Pick<ReviewedPlan, 'effects'>> {
  const printed = await printPlan(configuration);
  const plan = printed instanceof Failure ? undefined : printed.plan;
  const shortSecrets = learnSecrets(run, plan, planned.state);
  relay(planned.text);
  freeMemory();
  // In pieces, as stripping a large plan at once takes ten times its size.
  const plain = planned.text.replace(/(?:.*\n?){1,1000}/g, stripVTControlCharacters);
  const planText = printable(withoutShortSecrets(mask(plain), shortSecrets));

  const warnings = [...planned.warnings, ...protectWarnings(configuration, plan)];
  const plainer = (error: unknown): Pick<StoredReview, 'summary' | 'snapshot'> => {
    const why = `This summary has no values and no causes. ${messageOf(error)}`;
    warn(why);
    return { summary: plainSummary(planText, [why, ...warnings].map(mask)) };
  };
  const explained =
    printed instanceof Failure
      ? plainer(printed)
      : await explainPlan(run, configuration, printed.plan, { ...planned, warnings }).catch(plainer);

  const { json: planJson, effects } = printed instanceof Failure ? {} : printed;
  const reviewed = { ...explained, planJson, planText, effects };
  guard(run, configuration, plan, reviewed);
  return reviewed;
}

/** `show -json` decodes the whole state, and fails on a resource that a plan with targets has passed over. */
async function printPlan({
  terraform,
  settings,
}: Configuration): Promise<{ json?: string; plan: Plan; effects: Effects } | Failure> {
  try {
    freeMemory();
    const json = await terraform.showJson();
    freeMemory();
    const plan = parsePlan(json);
    return { json: settings.operation.kind === 'plan' ? json : undefined, plan, effects: effectsOf(plan, json) };
  } catch (error) {
    stopIfAborted();
    if (error instanceof Failure) return error;
    throw error;
  }
}

function effectsOf(plan: Plan, json: string): Effects {
  const objects = objectChanges(plan).map((resource) => {
    const { address, deposed } = resource;
    return { address, deposed, stays: !['delete', 'forget'].includes(actionOf(resource)) };
  });
  return { objects, hasSensitive: json.includes('sensitive":true') };
}

/**
 * Terraform masks an attribute that is marked, but not a provider's copy of it in another, so this precedes the log.
 * Gives the secrets of variables and resources.
 */
function learnSecrets(run: Run, plan: Plan | undefined, state: State | undefined): Set<string> {
  const atSource = plan ? sensitiveAtSource(plan) : sensitiveInState(state ? resourcesOf(state) : []);
  secrets.add(plan ? sensitiveValues(plan) : atSource);
  run.secretsForMetadata.add(atSource);
  return new Set(atSource);
}

/** Reads the configuration only if there is a change to explain, or an apply whose record needs a snapshot. */
async function explainPlan(
  run: Run,
  { settings, inputs, engine }: Configuration,
  plan: Plan,
  { state, destroy, warnings }: Planned,
): Promise<Pick<StoredReview, 'summary' | 'snapshot'>> {
  const { operation } = settings;
  const context: SummaryContext = {
    warnings,
    mask,
    destroy,
    outputsBefore: state?.outputs ?? {},
    stateResources: () => (state ? resourcesOf(state) : []),
  };
  // Such a plan carries out only some of the edits, or none, so the others are still edits at the next plan.
  const isPartial = settings.refreshOnly || warnings.some((text) => text.startsWith('Resource targeting is in effect'));
  if (destroy && !isPartial) return review(plan, context);
  if (objectChanges(plan).length === 0) {
    const { summary } = review(plan, context);
    const isNoOp = operation.kind === 'apply' && !summary.changed && summary.drift.length === 0;
    const isPreview = operation.kind === 'plan' && operation.speculative;
    if (isPreview || (isNoOp && sameApply(run.index, (digest) => hasDigest(state, digest)))) return { summary };
  }

  const [lastSnapshot, sources] = await Promise.all([
    run.lastSnapshot(),
    readSources(inputs.dir, engine.release.name).catch((error: unknown) => {
      context.warnings = [
        ...warnings,
        `The configuration could not be read, so edits are not named. ${messageOf(error)}`,
      ];
      return undefined;
    }),
  ]);
  const { summary, snapshot } = review(plan, { ...context, sources, lastSnapshot });
  return { summary, snapshot: isPartial ? lastSnapshot : snapshot };
}

function protectWarnings({ settings }: Configuration, plan: Plan | undefined): string[] {
  return (plan ? unmatchedPatterns(plan, settings.protect) : []).map(
    (pattern) =>
      `protect: ${pattern} matches nothing in the state or the plan, so it guards nothing. Check its spelling.`,
  );
}

function guard(
  { environment }: Run,
  { settings, guards }: Configuration,
  plan: Plan | undefined,
  reviewed: Review,
): void {
  try {
    passGuards([...guards, ...guardsOf(settings)], plan, reviewed);
  } catch (error) {
    if (error instanceof Refusal) logSummary(environment.name, reviewed.summary, 'plan');
    throw error;
  }
}
