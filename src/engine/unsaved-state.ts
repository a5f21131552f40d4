import { randomBytes } from 'node:crypto';
import { chmodSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pRetry from 'p-retry';
import { aborted } from '../concourse/abort.ts';
import { Failure, messageOf } from '../failure.ts';
import { say } from '../log/log.ts';
import { temporaryPlaces } from '../on-exit.ts';

/** With the pauses between them, these take 45 s. */
const ATTEMPTS = 7;

export interface UnsavedState {
  content: Buffer;
  /** The engine's own whole copy, which clean-up will delete, and a directory on its disk that clean-up leaves. */
  original?: { file: string; refuge: string };
  /** What a person does with the copy, if saving fails. */
  restore: string;
}

/**
 * Saves the only copy of a state. Until that has worked, a copy lies in the container, and if it fails, the error
 * says how to get it. While no disk takes a copy, this process holds the only one, and so does not give up.
 */
export async function saveOrKeep(state: UnsavedState, save: (attempt: number) => Promise<void>): Promise<void> {
  let copy = keep(state);
  try {
    await pRetry(save, {
      retries: Infinity,
      maxTimeout: 15_000,
      shouldRetry({ error, attemptNumber }) {
        copy ??= keep(state);
        if (attemptNumber >= ATTEMPTS && (copy || aborted.aborted)) return false;
        const where = copy ? `A copy is ${copy}.` : 'No disk has room for a copy: do not abort this build.';
        say(`The state could not be saved; trying again. ${where} ${error.message.split('\n')[0] ?? ''}`, 'yellow');
        return true;
      },
    });
  } catch (error) {
    const failed = `Resources were changed, but the state could not be saved. ${messageOf(error)}\n`;
    if (!copy) throw new Failure(`${failed}No disk had room for a copy. Import what the log above shows as created.`);
    throw new Failure(
      `${failed}The only copy is ${copy} in this container. Do not run the job again before you have fetched it:\n` +
        `  fly -t TARGET intercept -b ${process.env.BUILD_ID ?? 'BUILD_ID'} -s STEP -- cat ${copy} > errored.tfstate\n` +
        `Then ${state.restore}.`,
    );
  }
  if (copy) rmSync(copy, { force: true });
}

/** The path of a whole, private copy that outlasts this process. Renaming the original needs no free space. */
function keep({ content, original }: UnsavedState): string | undefined {
  const name = `unsaved-${randomBytes(4).toString('hex')}.tfstate`;
  const write = (path: string): void => writeFileSync(path, content, { mode: 0o600, flag: 'wx', flush: true });
  const [temporary = '', memory = ''] = temporaryPlaces();
  const ways: [string, (path: string) => void][] = [
    [temporary, write],
    [memory, write],
  ];
  if (original) {
    const move = (path: string): void => {
      chmodSync(original.file, 0o600);
      renameSync(original.file, path);
    };
    ways.splice(1, 0, [original.refuge, move]);
  }
  for (const [dir, way] of ways) {
    try {
      way(join(dir, name));
      return join(dir, name);
    } catch {
      rmSync(join(dir, name), { force: true });
    }
  }
  return undefined;
}
