import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { CONFIGURATION, ENGINE } from './stand-in-engine.ts';
import { startStandIn } from './stand-in.ts';

const LAUNCH = `
const [, launcher, dir, name] = process.argv;
process.on('exit', require(launcher).launch(name).saveCaches);
`;

/** Runs a step from `bundles`, and saves V8's code for what ran. V8 compiles a function at its first call. */
export async function warmCaches(name: string, bundles: string, scratch: string): Promise<void> {
  writeFileSync(join(scratch, 'terraform'), ENGINE, { mode: 0o755 });
  writeFileSync(join(scratch, 'main.tf'), CONFIGURATION);
  const standIn = await startStandIn();
  try {
    // Each run starts from the caches of the last, and adds to them.
    for (const input of standIn.requests) {
      await execa(process.execPath, ['-e', LAUNCH, join(bundles, 'launch.cjs'), scratch, name], {
        cwd: scratch,
        input,
        extendEnv: false,
        env: { PATH: scratch, HOME: scratch, TMPDIR: scratch },
        timeout: 120_000,
      });
    }
  } finally {
    standIn.stop();
  }
}
