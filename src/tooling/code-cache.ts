import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { startStandIn } from './stand-in.ts';

// No engine exists during a build. This one gives a version, and an empty plan that applies.
const ENGINE = `#!/bin/sh
case "$1" in
  version) echo 'Terraform v1.15.0' ;;
  show) echo '{"format_version": "1.2"}' ;;
esac
`;

const LAUNCH = `
const [, launcher, dir, name] = process.argv;
const { makeCache } = require(launcher).launch(name);
process.on('exit', () => require('node:fs').writeFileSync('cache', makeCache()));
`;

/** Runs a step from the bundles in `dir`, and gives V8's code for what ran. V8 compiles a function at its first call. */
export async function warmedCache(name: string, bundles: string, scratch: string): Promise<Buffer> {
  writeFileSync(join(scratch, 'terraform'), ENGINE, { mode: 0o755 });
  writeFileSync(join(scratch, 'main.tf'), 'variable "name" { default = "value" }\n');
  const standIn = await startStandIn();
  try {
    await execa(process.execPath, ['-e', LAUNCH, join(bundles, 'launch.cjs'), scratch, name], {
      cwd: scratch,
      input: standIn.request,
      extendEnv: false,
      env: { PATH: scratch, HOME: scratch, TMPDIR: scratch },
      timeout: 120_000,
    });
    return readFileSync(join(scratch, 'cache'));
  } finally {
    standIn.stop();
  }
}
