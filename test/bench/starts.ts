import { chmodSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { scratchDir } from '../support/scratch.ts';
import { engines, toolEnv } from '../support/tools.ts';

/** A PATH on which each start of Terraform is counted. */
export function countStarts(): { PATH: string; starts(): number } {
  const dir = scratchDir('starts', {
    log: '',
    terraform: `#!/bin/sh\nprintf . >> "\${0%/*}/log"\nexec '${engines.terraform.binary}' "$@"\n`,
  });
  chmodSync(join(dir, 'terraform'), 0o755);
  return { PATH: dir + delimiter + toolEnv().PATH, starts: () => readFileSync(join(dir, 'log')).length };
}
