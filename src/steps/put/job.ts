import type { Environment, Workspace } from '../../backend/environment.ts';
import type { PutSettings, Variables } from '../../config/settings.ts';
import type { Release } from '../../terraform/engine.ts';
import type { Inputs } from '../../workdir/inputs.ts';
import type { Run } from './run.ts';

/** All that a put has settled before it starts to work. */
export interface Job {
  settings: PutSettings;
  inputs: Inputs;
  release: Release;
  environment: Environment;
  workspace: Workspace;
  run: Run;
  /** What Terraform gets beyond `env`. */
  env: Variables;
  /** Credentials and sensitive variables: the secrets that the pipeline gave. */
  given: string[];
}
