import type { BackendSettings } from '../../config/settings.ts';
import type { Access } from '../../engine/engine.ts';
import { Failure } from '../../failure.ts';
import { BackendCli } from './backend-cli.ts';
import type { Backend } from '../backend.ts';
import { History } from '../../history/history.ts';
import { sideAddresses } from './http-addresses.ts';
import { type Slot, slotsOf, soleSlot } from './slots.ts';
import { slotState } from './slot-state.ts';
import { SideStore } from './side-store.ts';
import { cliWorkspace } from './workspace.ts';

/** Any backend but S3, through Terraform. The history lies in a side workspace. */
export function otherBackend(access: Access, { type, config }: BackendSettings): Backend {
  const cli = new BackendCli(access, { type, config });
  const slot = slotsOf(cli);
  const sidePrefix = `${access.history.prefix.replace(/[^\w.-]+/g, '-')}-`;

  function slotsFor(name: string): { main: Slot; side: Slot } {
    if (name.startsWith(sidePrefix)) {
      throw new Failure(`env_name: workspaces that start with "${sidePrefix}" hold the history. Choose another name.`);
    }
    if (type !== 'http') {
      return { main: slot(name), side: slot(sidePrefix + name) };
    }
    if (name !== 'default') {
      throw new Failure(
        `env_name: the http backend has no workspaces, so it cannot hold "${name}". Use env_name: default.`,
      );
    }
    const sideCli = new BackendCli(access, { type, config: sideAddresses(config, access.env, sidePrefix) });
    return { main: soleSlot(cli, 'the http backend'), side: soleSlot(sideCli, `the address "${sidePrefix}…"`) };
  }

  return {
    names: async () =>
      type === 'http' ? ['default'] : (await cli.workspaces()).filter((name) => !name.startsWith(sidePrefix)),
    environment(name) {
      const { main, side } = slotsFor(name);
      return {
        name,
        history: new History(new SideStore(side), access.history.keep),
        state: slotState(main),
        workspace(_, lockTimeoutMs) {
          const workspace = cliWorkspace(cli, { type, config, workspace: name }, lockTimeoutMs);
          return Promise.resolve({
            ...workspace,
            // A put that is killed while it writes the history leaves that lock instead.
            unlock: async (id) => (await main.unlock(id)) || side.unlock(id),
            async remove(force) {
              const removed = await workspace.remove(force);
              main.forget();
              return removed;
            },
          });
        },
      };
    },
  };
}
