import type { Environment } from '../../backend/environment.ts';
import { openBackend } from '../../backend/open.ts';
import { buildVariables } from '../../concourse/build.ts';
import type { Reply } from '../../concourse/version.ts';
import { putSettings } from '../../config/put.ts';
import type { PutSettings } from '../../config/settings.ts';
import type { JsonObject } from '../../formats/json.ts';
import { say, warn } from '../../log/log.ts';
import { Secrets } from '../../log/secrets.ts';
import { engineRelease } from '../../terraform/engine.ts';
import { sshEnvironment } from '../../terraform/ssh.ts';
import { readInputs } from '../../workdir/inputs.ts';
import { applyDirectly } from './apply-directly.ts';
import { requireSealedHistory } from './encryption.ts';
import type { Job } from './job.ts';
import { chooseEnvironment } from './naming.ts';
import { Run } from './run.ts';

/** Settles the settings, marks the run, and then plans, applies or applies the saved plan. */
export async function put(request: JsonObject, root: string): Promise<Reply> {
  const job = await settle(request, root);
  const { settings, workspace, run } = job;
  const { operation, forceUnlock } = settings;

  if (forceUnlock) {
    if (await workspace.unlock(forceUnlock)) say(`Released the lock ${forceUnlock}. Remove force_unlock from the put.`);
    else warn(`force_unlock: no lock with the ID ${forceUnlock} was released. If it is gone, remove the line.`);
  }
  if (operation.kind === 'plan' && operation.speculative) return perform(job);

  try {
    await Promise.all([run.mark(), operation.kind === 'plan' || workspace.requireWritable()]);
    await run.waitForTurn(workspace.unlocked ? Infinity : settings.lockTimeoutMs);
    if (workspace.migrate) await run.applying().then(() => workspace.migrate?.());
    return await perform(job);
  } catch (error) {
    await run.fail();
    throw error;
  }
}

/** A direct apply does not load the libraries that saving a plan needs. */
async function perform(job: Job): Promise<Reply> {
  const { operation } = job.settings;
  const state = await job.environment.state.read();
  if (operation.kind === 'apply') return applyDirectly(job, operation.destroy, state);
  if (operation.kind === 'plan') return (await import('./save-plan.ts')).savePlan(job, operation, state);
  return (await import('./apply-saved.ts')).applySaved(job, operation.destroy, state);
}

/** Refuses bad input. Nothing has changed when this ends. */
async function settle(request: JsonObject, root: string): Promise<Job> {
  const settings = putSettings(request);
  const inputs = readInputs(settings, root);
  const [release, environment] = await Promise.all([engineRelease(settings.source), openEnvironment(settings, root)]);
  await requireSealedHistory(settings, inputs);
  return {
    settings,
    inputs,
    release,
    environment,
    workspace: await environment.workspace(settings.lockTimeoutMs),
    run: new Run(environment),
    env: { ...(await sshEnvironment(settings)), ...buildVariables(), TF_VAR_env_name: environment.name },
    unshown: new Secrets().add(settings.source.credentials),
  };
}

/** Reads the index while the engine is asked for its version, which also readies the connection. */
async function openEnvironment({ source, naming }: PutSettings, root: string): Promise<Environment> {
  const environment = await chooseEnvironment(await openBackend(source), naming, root);
  await environment.history.index();
  return environment;
}
