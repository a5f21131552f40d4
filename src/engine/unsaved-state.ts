import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Failure, messageOf } from '../failure.ts';

/**
 * Saves the only copy of a state. Until that has worked, the copy lies in the container, privately and outside the
 * inputs; if it fails, the error says how to get it, and `restore` what to do with it.
 */
export async function saveOrKeep(content: Buffer, restore: string, save: () => Promise<void>): Promise<void> {
  const dir = mkdtempSync(join(tmpdir(), 'unsaved-state-'));
  const file = join(dir, 'errored.tfstate');
  writeFileSync(file, content, { mode: 0o600 });
  try {
    await save();
  } catch (error) {
    throw new Failure(
      `Resources were changed, but the state could not be saved. ${messageOf(error)}\n` +
        `The only copy is ${file} in this container. Do not run the job again before you have fetched it:\n` +
        `  fly -t TARGET intercept -b ${process.env.BUILD_ID ?? 'BUILD_ID'} -s STEP -- cat ${file} > errored.tfstate\n` +
        `Then ${restore}.`,
    );
  }
  rmSync(dir, { recursive: true });
}
