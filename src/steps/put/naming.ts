import type { Backend, Environment } from '../../stores/backend.ts';
import type { Naming } from '../../config/settings.ts';
import { Failure } from '../../failure.ts';
import { findInput } from '../../inputs/inputs.ts';
import { readName } from '../../inputs/name-file.ts';
import { randomName } from './random-name.ts';

const DRAWS = 10;

export async function chooseEnvironment(backend: Backend, naming: Naming, root: string): Promise<Environment> {
  if (naming.kind === 'fixed') return backend.environment(naming.name);
  if (naming.kind === 'file') {
    const { path, label } = findInput(root, 'env_name_file', naming.path, 'file');
    return backend.environment(readName(path, label));
  }
  for (let draw = 0; draw < DRAWS; draw++) {
    const environment = backend.environment(randomName());
    const [state, index] = await Promise.all([environment.state.head(), environment.history.index()]);
    if (!state && index.count === 0 && index.marks.length === 0) return environment;
  }
  throw new Failure(
    `generate_random_name: ${DRAWS} names in a row were taken. Destroy environments that are not in use.`,
  );
}
