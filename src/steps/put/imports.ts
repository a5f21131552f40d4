import { join } from 'node:path';
import type { State } from '../../stores/backend.ts';
import { Failure } from '../../failure.ts';
import { addressesOf } from '../../formats/state.ts';
import { say } from '../../log/log.ts';
import { atLeast } from '../../engine/engine.ts';
import { importBlocks } from '../../inputs/imports.ts';
import { place } from '../../inputs/place.ts';
import { IMPORTS_FILE } from '../../inputs/prepare.ts';
import type { Job } from './job.ts';
import type { Session } from './session.ts';

/**
 * Imports are part of the plan, so that planning writes no state. Terraform before 1.5 and destroy plans know no import
 * blocks; there they are run first, which only a direct apply may do. Gives the state after that.
 */
export async function importMissing(job: Job, { terraform, state }: Session): Promise<State | undefined> {
  const { settings, inputs, release, environment, workspace, run } = job;
  if (inputs.imports.size === 0) return state;
  const present = new Set(
    (state ? addressesOf(state) : []).flatMap((address) => [address, address.replace(/\[[^[]*\]$/, '')]),
  );
  const missing = new Map([...inputs.imports].filter(([address]) => !present.has(address)));
  for (const address of inputs.imports.keys()) {
    if (present.has(address)) say(`Not importing ${address}: it is in the state.`);
  }
  if (missing.size === 0) return state;

  const { kind, destroy } = settings.operation;
  if (atLeast(release, 1, 5, 0) && !destroy) {
    place(join(inputs.dir, IMPORTS_FILE), importBlocks(missing));
    return state;
  }
  if (kind === 'plan') {
    throw new Failure(
      `import_files: ${destroy ? 'a destroy plan' : `a plan of ${release.label}`} cannot import ` +
        `${[...missing.keys()].join(', ')}, and a plan never writes state. Import them in a put without plan_only first.`,
    );
  }
  await run.applying();
  run.blame({ from: state });
  for (const [address, id] of missing) {
    await workspace.during(
      () => terraform.import(address, id),
      () => true,
    );
  }
  return environment.state.read();
}
