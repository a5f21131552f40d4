import type { Environment, Workspace } from '../../stores/backend.ts';
import type { PutSettings, Variables } from '../../config/settings.ts';
import type { Secrets } from '../../log/secrets.ts';
import type { Release } from '../../engine/engine.ts';
import type { Inputs } from '../../inputs/inputs.ts';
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
  /** What no output in the reply may hold: credentials, and the sensitive values of variables and resources. */
  unshown: Secrets;
}
