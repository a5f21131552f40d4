import { resolve } from 'node:path';
import { aborted, stopIfAborted } from '../../concourse/abort.ts';
import type { Reply } from '../../concourse/version.ts';
import { putSettings } from '../../config/put.ts';
import type { Operation, PutSettings } from '../../config/settings.ts';
import { accessTo, findEngine } from '../../engine/engine.ts';
import { Failure } from '../../failure.ts';
import type { JsonObject } from '../../formats/json.ts';
import { withEnvFiles } from '../../inputs/env-files.ts';
import { readInputs } from '../../inputs/inputs.ts';
import { say, warn } from '../../log/log.ts';
import type { Environment, State, Workspace } from '../../stores/backend.ts';
import { openBackend } from '../open-backend.ts';
import { applyPlan } from './apply.ts';
import { recordCutOff } from './cut-off.ts';
import { chooseEnvironment } from './naming.ts';
import { ABSENT, makePlan, reviewSaved } from './plan.ts';
import { Configuration, requireSealedHistory } from './prepare.ts';
import { recordAbsent, recordFailedPreview, recordPlan, repeatApply } from './record.ts';
import { Run } from './run.ts';

/** How often a plan is made again because another run wrote the state. */
const REPLANS = 8;

// A direct apply does not load the libraries that a saved plan needs.
const savedPlans = (): Promise<typeof import('./saved-plan.ts')> => import('./saved-plan.ts');

/** Reads the inputs, finds the engine, marks the run, and then plans, applies, or applies the saved plan. */
export async function put(request: JsonObject, root: string): Promise<Reply> {
  const settings = withEnvFiles(putSettings(request), root);
  const { operation } = settings;
  const where = { root, dir: resolve(root, settings.terraformSource), enginePath: settings.enginePath };
  const access = accessTo(settings.source, where);
  const environment = await chooseEnvironment(await openBackend(access), settings.naming, root);
  const run = new Run(environment, settings);

  try {
    const inputs = readInputs(settings, root);
    run.commit = inputs.commit;
    const index = await environment.history.index();
    const planned =
      operation.kind === 'applySaved'
        ? await (await savedPlans()).plannedEngine(environment, index, inputs.planVersion)
        : undefined;
    const engine = await findEngine(
      access,
      { ...where, overrides: inputs.overrides },
      { known: index.engine, planned },
    );
    await requireSealedHistory(access, settings, inputs);
    const workspace = await environment.workspace(engine, settings.lockTimeoutMs);
    const configuration = await Configuration.prepare({ settings, inputs, engine, environment, workspace });

    // Bad input has been refused by now, and nothing has changed yet.
    if (settings.forceUnlock) await forceUnlock(workspace, settings.forceUnlock);
    const isPreview = operation.kind === 'plan' && operation.speculative;
    const state = isPreview ? await environment.state.read() : await takeTurn(run, configuration, settings);
    if (!isPreview) await recordCutOff(run, state);

    if (operation.kind === 'plan') return await savePlan(run, configuration, operation, state);
    if (operation.kind === 'applySaved') return await applySaved(run, configuration, operation.destroy, state);
    return await applyDirectly(run, configuration, operation.destroy, state);
  } catch (error) {
    if (operation.kind === 'plan' && operation.reportsErrors && error instanceof Failure && !aborted.aborted) {
      say(`Error: ${error.message}`, 'red');
      return recordFailedPreview(run, error);
    }
    await run.fail();
    throw error;
  }
}

async function forceUnlock(workspace: Workspace, id: string): Promise<void> {
  if (await workspace.unlock(id)) say(`Released the lock ${id}. Remove force_unlock from the put.`);
  else warn(`force_unlock: no lock with the ID ${id} was released. If it is gone, remove the line.`);
}

/** Marks the run and waits for those ahead of it. Gives the state to start from. */
async function takeTurn(
  run: Run,
  { workspace, engine }: Configuration,
  { operation, lockTimeoutMs }: PutSettings,
): Promise<State | undefined> {
  const { state } = run.environment;
  const applies = operation.kind !== 'plan';
  const patienceMs = workspace.unlocked ? Infinity : lockTimeoutMs;
  const marked = Promise.all([run.mark(applies, engine.release), applies && workspace.requireWritable()]);
  if (patienceMs === 0 && !workspace.migrate) return (await Promise.all([state.read(), marked]))[0];

  await marked;
  await run.waitForTurn(patienceMs);
  if (workspace.migrate) await run.startApplying().then(() => workspace.migrate?.());
  return state.read();
}

/** `plan_only`. */
async function savePlan(
  run: Run,
  configuration: Configuration,
  { destroy, speculative }: Operation & { kind: 'plan' },
  found: State | undefined,
): Promise<Reply> {
  const { environment } = run;
  const absent = destroy && !found;
  let state = await configuration.init(run, found, speculative || absent);
  if (!absent) await configuration.importMissing(run, state);
  const pack = (await savedPlans()).watchPlanning(configuration, speculative);

  for (let attempt = 0; attempt <= REPLANS; attempt++) {
    const plan = await makePlan(run, configuration, state, { destroy }, absent ? [ABSENT] : []);
    // The record must name the state that the plan was made from, and another run may have written it meanwhile.
    if (speculative || (await isCurrent(environment, state))) {
      const packed = pack(state);
      stopIfAborted();
      return recordPlan(run, plan, packed, { speculative, plansOnly: configuration.settings.plansOnly });
    }
    state = await readAgain(run);
  }
  throw keptChanging(environment.name);
}

/** `plan_run`: restores the saved plan with its files, and applies exactly that. */
async function applySaved(
  run: Run,
  configuration: Configuration,
  destroy: boolean,
  found: State | undefined,
): Promise<Reply> {
  const { loadPlan, restorePlan, stale } = await savedPlans();
  const saved = await loadPlan(run, configuration, destroy, found);
  if ('appliedBy' in saved) return repeatApply(run, saved.appliedBy);
  if (destroy && !found) return recordAbsent(run, configuration, saved.revision);

  const state = await restorePlan(run, configuration, saved, found);
  say(`Applying: ${saved.name}.`, 'bold');
  const result = await applyPlan(run, configuration, await reviewSaved(run, configuration, saved, state, destroy));
  if (result === 'stale') throw stale(saved.name);
  return result;
}

/** Neither `plan_only` nor `plan_run`: plans and applies, again if another run made the plan stale. */
async function applyDirectly(
  run: Run,
  configuration: Configuration,
  destroy: boolean,
  found: State | undefined,
): Promise<Reply> {
  if (destroy && !found) return recordAbsent(run, configuration);
  let state = await configuration.importMissing(run, await configuration.init(run, found));

  for (let attempt = 0; attempt <= REPLANS; attempt++) {
    const result = await applyPlan(run, configuration, await makePlan(run, configuration, state, { destroy }));
    if (result !== 'stale') return result;
    state = await readAgain(run);
  }
  throw keptChanging(run.environment.name);
}

/** A lock can change a state's tag, so where the tags differ the content decides. */
async function isCurrent(environment: Environment, state: State | undefined): Promise<boolean> {
  const head = await environment.state.head();
  return head?.tag === state?.tag || (await head?.digest()) === state?.digest;
}

function readAgain({ environment }: Run): Promise<State | undefined> {
  say('Another run has changed the state. Planning again.', 'yellow');
  return environment.state.read();
}

function keptChanging(envName: string): Failure {
  return new Failure(
    `The state of ${envName} changed under each of ${REPLANS + 1} plans, as other runs keep applying. ` +
      'Set lock_timeout, so that puts take turns.',
  );
}
