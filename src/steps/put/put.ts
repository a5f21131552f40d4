import type { State } from '../../stores/backend.ts';
import { openBackend } from '../open-backend.ts';
import { buildVariables } from '../../concourse/build.ts';
import type { Reply } from '../../concourse/version.ts';
import { putSettings } from '../../config/put.ts';
import type { JsonObject } from '../../formats/json.ts';
import { say, warn } from '../../log/log.ts';
import { Secrets } from '../../log/secrets.ts';
import { engineRelease } from '../../engine/engine.ts';
import { sshEnvironment } from '../../engine/ssh.ts';
import { readInputs } from '../../inputs/inputs.ts';
import { applyDirectly } from './apply-directly.ts';
import { requireSealedHistory } from './encryption.ts';
import type { Job } from './job.ts';
import { chooseEnvironment } from './naming.ts';
import { Run } from './run.ts';

/** Settles the settings, marks the run, and then plans, applies or applies the saved plan. */
export async function put(request: JsonObject, root: string): Promise<Reply> {
  const job = await settle(request, root);
  const { settings, environment, workspace, run } = job;
  const { operation, forceUnlock } = settings;

  if (forceUnlock) {
    if (await workspace.unlock(forceUnlock)) say(`Released the lock ${forceUnlock}. Remove force_unlock from the put.`);
    else warn(`force_unlock: no lock with the ID ${forceUnlock} was released. If it is gone, remove the line.`);
  }
  if (operation.kind === 'plan' && operation.speculative) return perform(job, await environment.state.read());

  try {
    return await perform(job, await begin(job));
  } catch (error) {
    await run.fail();
    throw error;
  }
}

/** Marks the run and waits for its turn. Gives the state to start from. */
async function begin({ settings, environment, workspace, run }: Job): Promise<State | undefined> {
  const applies = settings.operation.kind !== 'plan';
  const patienceMs = workspace.unlocked ? Infinity : settings.lockTimeoutMs;
  const marked = Promise.all([run.mark(applies), applies && workspace.requireWritable()]);
  if (patienceMs === 0 && !workspace.migrate) return (await Promise.all([environment.state.read(), marked]))[0];

  await marked;
  await run.waitForTurn(patienceMs);
  if (workspace.migrate) await run.applying().then(() => workspace.migrate?.());
  return environment.state.read();
}

/** A direct apply does not load the libraries that saving a plan needs. */
async function perform(job: Job, state: State | undefined): Promise<Reply> {
  const { operation } = job.settings;
  if (operation.kind === 'apply') return applyDirectly(job, operation.destroy, state);
  if (operation.kind === 'plan') return (await import('./save-plan.ts')).savePlan(job, operation, state);
  return (await import('./apply-saved.ts')).applySaved(job, operation.destroy, state);
}

/** Refuses bad input. Nothing has changed when this ends. */
async function settle(request: JsonObject, root: string): Promise<Job> {
  const settings = putSettings(request);
  const inputs = readInputs(settings, root);
  const environment = await chooseEnvironment(await openBackend(settings.source), settings.naming, root);
  const release = await engineRelease(settings.source, (await environment.history.index()).engine);
  await requireSealedHistory(settings, inputs);
  return {
    settings,
    inputs,
    release,
    environment,
    workspace: await environment.workspace(settings.lockTimeoutMs),
    run: new Run(environment, release),
    env: { ...(await sshEnvironment(settings)), ...buildVariables(), TF_VAR_env_name: environment.name },
    unshown: new Secrets().add(settings.source.credentials),
  };
}
