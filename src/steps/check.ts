import type { Environment, StateHead } from '../stores/backend.ts';
import { openBackend } from './open-backend.ts';
import { sameVersion, type Version } from '../concourse/version.ts';
import { checkSettings } from '../config/check.ts';
import type { JsonObject } from '../formats/json.ts';
import type { Index } from '../history/history-index.ts';
import { listVersions } from '../history/listing.ts';
import { isApplying } from '../history/marks.ts';
import { outsideVersion } from '../history/versions.ts';

/** Lists the asked version and every later one, and last a state that something else wrote. */
export async function check(request: JsonObject): Promise<Version[]> {
  const settings = checkSettings(request);
  if (!settings) return [];
  const backend = await openBackend(settings.source);
  const envName = settings.envName ?? (await backend.followed?.()) ?? settings.version?.env_name;
  if (!envName) return [];

  const environment = backend.environment(envName);
  const asked = settings.version;
  const question = { envName, wanted: settings.checkFor, asked };
  const [index, state] = await look(environment);
  if (!state || isApplying(index, new Date()) || (await explains(index, state)) || !(await state.isListable())) {
    return listVersions(index, question);
  }

  const outside = outsideVersion(envName, state);
  if (sameVersion(outside, asked)) return listVersions(index, question, outside);
  // A put may have started or ended between the two reads. If a second look agrees, both held at one moment.
  const [indexNow, stateNow] = await look(environment);
  const settled = stateNow?.tag === state.tag && JSON.stringify(indexNow) === JSON.stringify(index);
  return listVersions(indexNow, question, settled ? outside : undefined);
}

function look({ history, state }: Environment): Promise<[Index, StateHead | undefined]> {
  return Promise.all([history.index(), state.head()]);
}

/** A rollback reuses serials, and a copy changes the tag, so where those two disagree the content decides. */
async function explains({ state: known }: Index, state: StateHead): Promise<boolean> {
  if (known?.serial !== state.serial || known.lineage !== state.lineage) return false;
  return known.tag === state.tag || known.digest === (await state.digest());
}
