import type { State } from '../../stores/backend.ts';
import { outputValues, sensitiveLeaves } from '../../formats/outputs.ts';
import { secrets } from '../../log/log.ts';
import { privateDir } from '../../on-exit.ts';
import type { Binding } from '../../engine/binding.ts';
import { Terraform } from '../../engine/terraform.ts';
import { prepareDirectory } from '../../inputs/prepare.ts';
import { jsonLayer, writeVariables } from '../../inputs/variables.ts';
import type { Job } from './job.ts';

/** An initialised configuration, bound to its state. */
export interface Session {
  terraform: Terraform;
  binding: Binding;
  /** The state as it is now: binding may have created it. */
  state: State | undefined;
}

export async function openSession(job: Job, state: State | undefined, preview = false): Promise<Session> {
  const { settings, inputs, release, environment, workspace, env } = job;
  const declared = inputs.declarations.variables;
  const outputs = state?.outputs ?? {};

  // With `storage`, the old resource fed the last outputs back in, as the weakest variables.
  const fedBack = Object.entries(outputValues(outputs)).filter(([name]) => declared.has(name));
  const layers = settings.source.backend.kind === 'storage' ? [jsonLayer(Object.fromEntries(fedBack))] : [];
  const variables = writeVariables(
    [...layers, ...inputs.variables],
    inputs.declarations,
    privateDir(),
    settings.source.env,
  );
  job.unshown.add(variables.secrets);
  secrets.add(variables.secrets);
  secrets.add(sensitiveLeaves(outputs));

  const binding = await workspace.bind(state, preview);
  prepareDirectory(inputs.dir, binding);
  const names = [...declared].filter(([, { ephemeral }]) => ephemeral).map(([name]) => name);
  const ephemeral = { names, files: variables.ephemeralFiles };
  const terraform = new Terraform({
    settings,
    release,
    dir: inputs.dir,
    binding,
    env,
    varFiles: variables.files,
    ephemeral,
  });
  await workspace.during(() => terraform.init());
  return { terraform, binding, state: state ?? (await environment.state.read()) };
}
