import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { buildVariables } from '../../concourse/build.ts';
import type { PutSettings, Variables } from '../../config/settings.ts';
import type { Binding } from '../../engine/binding.ts';
import { type Access, atLeast, type Engine } from '../../engine/engine.ts';
import { sshEnvironment } from '../../engine/ssh.ts';
import { type CommandName, type CommandVariables, Terraform } from '../../engine/terraform.ts';
import { Failure } from '../../failure.ts';
import { outputValues, sensitiveLeaves } from '../../formats/outputs.ts';
import { addressesOf } from '../../formats/state.ts';
import { importBlocks } from '../../inputs/imports.ts';
import type { Inputs } from '../../inputs/inputs.ts';
import { place } from '../../inputs/place.ts';
import { IMPORTS_FILE, placeOverrides, prepareDirectory } from '../../inputs/prepare.ts';
import { jsonLayer, writeVariables } from '../../inputs/variables.ts';
import { say, secrets } from '../../log/log.ts';
import { privateDir } from '../../on-exit.ts';
import type { Environment, State, Workspace } from '../../stores/backend.ts';
import { seals } from '../../stores/seal.ts';
import type { Run } from './run.ts';

interface Parts {
  settings: PutSettings;
  inputs: Inputs;
  engine: Engine;
  environment: Environment;
  workspace: Workspace;
}

/** The user's configuration, with its engine and the workspace that holds its state. */
export class Configuration {
  readonly settings: PutSettings;
  readonly inputs: Inputs;
  readonly engine: Engine;
  readonly workspace: Workspace;
  /** What Terraform gets beyond `env`. */
  readonly #env: Variables;
  #initialised: { terraform: Terraform; binding: Binding } | undefined;

  private constructor({ settings, inputs, engine, workspace }: Parts, env: Variables) {
    this.settings = settings;
    this.inputs = inputs;
    this.engine = engine;
    this.workspace = workspace;
    this.#env = env;
  }

  /** Writes nothing to the backend or among the inputs. */
  static async prepare(parts: Parts): Promise<Configuration> {
    const ssh = await sshEnvironment(parts.settings);
    return new Configuration(parts, { ...ssh, ...buildVariables(), TF_VAR_env_name: parts.environment.name });
  }

  get terraform(): Terraform {
    return this.#afterInit().terraform;
  }

  get binding(): Binding {
    return this.#afterInit().binding;
  }

  /** Binds the configuration to its state, and runs `init`. Gives the state after that: binding may create it. */
  async init(run: Run, state: State | undefined, preview = false): Promise<State | undefined> {
    const { settings, inputs, engine, workspace } = this;
    const declared = inputs.declarations.variables;
    const outputs = state?.outputs ?? {};
    placeOverrides(inputs);

    // With `storage`, the old resource fed the last outputs back in, as the weakest variables.
    const fedBack = Object.entries(outputValues(outputs)).filter(([name]) => declared.has(name));
    const layers = settings.source.backend.kind === 'storage' ? [jsonLayer(Object.fromEntries(fedBack))] : [];
    const written = writeVariables(
      [...layers, ...inputs.variables],
      inputs.declarations,
      privateDir(),
      settings.source.env,
    );
    run.secretsForMetadata.add(written.secrets);
    secrets.add(written.secrets);
    secrets.add(sensitiveLeaves(outputs));

    const variables = (command: CommandName): CommandVariables => {
      if (command === 'show') return { files: [] };
      if (command !== 'apply') return { files: written.files };
      // A plan from an earlier step holds its variables, and Terraform objects to other values.
      const isFresh = settings.operation.kind !== 'applySaved';
      return { files: written.ephemeralFiles, inherits: (name) => isFresh || (declared.get(name)?.ephemeral ?? false) };
    };
    const binding = await workspace.bind(state, preview);
    prepareDirectory(inputs.dir, binding);
    const terraform = new Terraform({ settings, engine, dir: inputs.dir, binding, env: this.#env, variables });
    await workspace.withState(() => terraform.init());
    this.#initialised = { terraform, binding };
    return state ?? run.environment.state.read();
  }

  /**
   * Imports are part of the plan, so that planning writes no state. Terraform before 1.5 and destroy plans know no
   * import blocks; there they are run first, which only a direct apply may do. Gives the state after that.
   */
  async importMissing(run: Run, state: State | undefined): Promise<State | undefined> {
    const { settings, inputs, engine, workspace, terraform } = this;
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
    if (atLeast(engine.release, 1, 5, 0) && !destroy) {
      place(join(inputs.dir, IMPORTS_FILE), importBlocks(missing));
      return state;
    }
    if (kind === 'plan') {
      throw new Failure(
        `import_files: ${destroy ? 'a destroy plan' : `a plan of ${engine.release.label}`} cannot import ` +
          `${[...missing.keys()].join(', ')}, and a plan never writes state. Import them in a put without plan_only first.`,
      );
    }
    await run.startApplying();
    run.ownChangesSince(state);
    for (const [address, id] of missing) {
      await workspace.withState(
        () => terraform.import(address, id),
        () => true,
      );
    }
    return run.environment.state.read();
  }

  /** A destroy plan refuses import blocks. */
  dropImports(): void {
    rmSync(join(this.inputs.dir, IMPORTS_FILE), { force: true });
  }

  #afterInit(): { terraform: Terraform; binding: Binding } {
    if (!this.#initialised) throw new Error('The configuration has not been initialised.');
    return this.#initialised;
  }
}

/** With an encrypted state the history is encrypted too, and a get, which has only `source`, must be able to open it. */
export async function requireSealedHistory(
  access: Access,
  { sourceEnv }: PutSettings,
  { declarations }: Inputs,
): Promise<void> {
  if (access.engine !== 'opentofu') return;
  if (access.env.TF_ENCRYPTION !== sourceEnv.TF_ENCRYPTION) {
    throw new Failure('params.env.TF_ENCRYPTION is not seen by check and get. Move it to source.env.');
  }
  if (!(await seals(access)) && declarations.encrypted) {
    throw new Failure(
      "The configuration has an encryption block, which check and get never see. Put the block's content, with its " +
        'state block, in source.env.TF_ENCRYPTION, so that the history is encrypted with the same key.',
    );
  }
}
