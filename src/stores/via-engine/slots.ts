import type { BackendCli } from './backend-cli.ts';

/** A place for one state, reached through Terraform. */
export interface Slot {
  /** For messages. */
  location: string;
  /** Creates nothing. */
  pull(): Promise<Buffer | undefined>;
  push(state: string, lockTimeoutMs: number): Promise<void>;
  unlock(id: string): Promise<boolean>;
  /** After the workspace was deleted. */
  forget(): void;
}

/** The workspaces of a backend. A command on one that is absent would create it, so each is looked up first. */
export function slotsOf(cli: BackendCli): (workspace: string) => Slot {
  const known = new Set<string>();
  let listing: Promise<void> | undefined;

  async function exists(workspace: string): Promise<boolean> {
    if (known.has(workspace)) return true;
    await (listing ??= cli
      .workspaces()
      .then((names) => names.forEach((name) => known.add(name)))
      .finally(() => (listing = undefined)));
    return known.has(workspace);
  }

  return (workspace) => ({
    location: `the workspace "${workspace}"`,
    pull: async () => ((await exists(workspace)) ? cli.pull(workspace) : undefined),
    async push(state, lockTimeoutMs) {
      if (!(await exists(workspace))) await cli.create(workspace);
      await cli.push(workspace, state, lockTimeoutMs);
    },
    unlock: async (id) => (await exists(workspace)) && cli.unlock(workspace, id),
    forget: () => void known.delete(workspace),
  });
}

/** The one state of a backend that has no workspaces. */
export function soleSlot(cli: BackendCli, location: string): Slot {
  return {
    location,
    pull: () => cli.pull('default'),
    push: (state, lockTimeoutMs) => cli.push('default', state, lockTimeoutMs),
    unlock: (id) => cli.unlock('default', id),
    forget: () => undefined,
  };
}
