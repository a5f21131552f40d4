import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Failure, messageOf } from '../../failure.ts';
import { contentDigest, isEncrypted, parseState } from '../../formats/state.ts';
import { say } from '../../log/log.ts';
import { decodeState } from '../../engine/local-state.ts';
import { saveOrKeep } from '../../engine/unsaved-state.ts';
import { restoreOnExit } from '../../inputs/place.ts';
import type { Job } from './job.ts';

const PAUSES_MS = [0, 1000, 2000, 4000, 8000];

/** Call this before an apply, and its result after a failed one: it pushes a state that Terraform could not save. */
export function watchErroredState(job: Job): () => Promise<void> {
  const file = join(job.inputs.dir, 'errored.tfstate');
  restoreOnExit(file);
  rmSync(file, { force: true });
  return async () => {
    if (!existsSync(file)) return;
    const stored = readFileSync(file);
    const restore = `select the workspace "${job.environment.name}" and run: terraform state push errored.tfstate`;
    await saveOrKeep(stored, restore, () => push(job, stored));
    throw new Failure(
      'Terraform could not save the state after the apply, but it has now been pushed, so nothing is lost. ' +
        'Run the job again to complete it.',
    );
  };
}

async function push({ settings, environment, workspace }: Job, stored: Buffer): Promise<void> {
  const content = isEncrypted(stored) ? await decodeState(settings.source, stored, 'errored.tfstate') : stored;
  const digest = contentDigest(parseState(content, 'errored.tfstate'));
  for (const [attempt, pause] of PAUSES_MS.entries()) {
    await sleep(pause);
    try {
      // A write may have succeeded although its reply was lost.
      const current = await environment.state.read();
      // The outage may have left the apply's own lock. Terraform still refuses to overwrite a newer state.
      if (!current || contentDigest(current) !== digest) await workspace.push(content, attempt < 2);
      return;
    } catch (error) {
      if (attempt === PAUSES_MS.length - 1) throw error;
      say(`Pushing errored.tfstate failed; trying again. ${messageOf(error).split('\n')[0] ?? ''}`, 'yellow');
    }
  }
}
