import { openBackend } from '../open-backend.ts';
import type { Reply } from '../../concourse/version.ts';
import { getSettings } from '../../config/get.ts';
import type { JsonObject } from '../../formats/json.ts';
import { entryOf } from '../../history/versions.ts';
import { say, warn } from '../../log/log.ts';
import { reply } from '../reply.ts';
import { writeContents, writePlanJson, writeStateFile } from './files.ts';
import { fromRecords } from './from-records.ts';

/** Writes a version's files: from its record, or, if it has none, from the state. */
export async function get(request: JsonObject, dir: string): Promise<Reply> {
  const settings = getSettings(request);
  const { version } = settings;
  const environment = (await openBackend(settings.source)).environment(version.env_name);
  const index = version.revision ? await environment.history.index() : undefined;
  const entry = index && entryOf(index, version);
  const contents = entry
    ? await fromRecords(environment, index, entry, settings)
    : await (await import('./from-state.ts')).fromState(environment, settings);

  if (contents.note) say(contents.note, 'yellow');
  if (settings.outputPlanfile) writePlanJson(dir, await contents.planJsonGz());
  if (settings.outputStatefile) {
    const state = await environment.state.read();
    if (state && contents.serial !== undefined && contents.serial !== state.serial) {
      warn(`terraform.tfstate is the current state, serial ${state.serial}: the history keeps no earlier one.`);
    }
    writeStateFile(dir, state?.content);
  }
  writeContents(dir, version, contents);
  return reply(version, contents);
}
