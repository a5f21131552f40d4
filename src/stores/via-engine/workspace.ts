import type { BackendCli } from './backend-cli.ts';
import { type Binding, localBinding } from '../../engine/binding.ts';
import type { Workspace } from '../backend.ts';

/** A workspace of one of Terraform's backends. Only Terraform writes to it. */
export function cliWorkspace(cli: BackendCli, binding: Binding, lockTimeoutMs: number): Workspace {
  const name = binding.workspace;
  return {
    // Marking the run has already written to this backend, with the same credentials.
    requireWritable: () => Promise.resolve(),
    async bind(state, preview) {
      if (state || name === 'default') return binding;
      if (preview) return localBinding(name);
      await cli.create(name);
      return binding;
    },
    withState: (command) => command(),
    push: (state, lock) => cli.push(name, state, lock ? lockTimeoutMs : 'noLock'),
    unlock: (id) => cli.unlock(name, id),
    async remove(force) {
      if (name !== 'default') await cli.delete(name, force === 'force', lockTimeoutMs);
      return name !== 'default';
    },
  };
}
