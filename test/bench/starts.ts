import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir } from '../support/scratch.ts';

/** Variables under which Terraform logs each of its starts. A wrapper on the PATH would change what a put does. */
export function countStarts(): { env: Record<string, string>; starts(): number } {
  const log = join(scratchDir('starts', { log: '' }), 'log');
  return {
    env: { TF_LOG: 'info', TF_LOG_PATH: log },
    starts: () => readFileSync(log, 'utf8').match(/ Terraform version: /g)?.length ?? 0,
  };
}
