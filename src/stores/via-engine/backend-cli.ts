import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import { Failure } from '../../failure.ts';
import { privateDir } from '../../on-exit.ts';
import { backendArgument, backendBlock, type Binding, initialisedBackend } from '../../engine/binding.ts';
import { type Access, engineCommand } from '../../engine/engine.ts';
import { lockFailure } from '../../engine/lock.ts';
import { capture, type Captured } from '../../engine/process.ts';

const ATTEMPTS = 8;

/** Terraform's commands on workspaces and states. They run in an empty directory, so no provider is needed. */
export class BackendCli {
  readonly #access: Access;
  readonly #backend: Omit<Binding, 'workspace'>;
  #dir: Promise<string> | undefined;

  constructor(access: Access, backend: Omit<Binding, 'workspace'>) {
    this.#access = access;
    this.#backend = backend;
  }

  async workspaces(): Promise<string[]> {
    const listing = await this.#run(['workspace', 'list'], 'default');
    return stripVTControlCharacters(listing.toString())
      .split('\n')
      .map((line) => line.replace(/^\*/, '').trim())
      .filter(Boolean);
  }

  /** Most backends create a workspace that is asked for, so the caller must know that it exists. */
  pull(workspace: string): Promise<Buffer> {
    return this.#run(['state', 'pull'], workspace);
  }

  /** Terraform refuses a state of another lineage, and one that is not newer. */
  async push(workspace: string, state: Buffer | string, lockTimeoutMs: number | 'noLock'): Promise<void> {
    const file = join(privateDir(), 'push.tfstate');
    writeFileSync(file, state, { mode: 0o600 });
    const lock = lockTimeoutMs === 'noLock' ? '-lock=false' : `-lock-timeout=${lockTimeoutMs}ms`;
    await this.#run(['state', 'push', lock, file], workspace);
  }

  /** Creating takes the lock and does not wait for it, so racing puts have to try again. */
  async create(workspace: string): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      const result = await this.#try(['workspace', 'new', workspace], workspace);
      if (result.ok || (await this.workspaces()).includes(workspace)) return;
      if (attempt === ATTEMPTS) throw this.#failure('workspace new', result);
      await sleep(Math.random() * 200 * attempt);
    }
  }

  /** Without `force`, Terraform refuses a workspace that still has resources. */
  async delete(workspace: string, force: boolean, lockTimeoutMs: number): Promise<void> {
    const flags = [`-lock-timeout=${lockTimeoutMs}ms`, ...(force ? ['-force'] : [])];
    await this.#run(['workspace', 'delete', ...flags, workspace], 'default');
  }

  /** Whether the lock with this ID was held, and is now released. */
  async unlock(workspace: string, id: string): Promise<boolean> {
    // Not every backend compares the ID, so a command that locks and changes nothing is asked who holds the lock.
    const probe = await this.#try(['state', 'rm', '-dry-run', 'no_resource.at_all'], workspace);
    if (lockFailure(probe.stderr)?.id !== id) return false;
    return (await this.#try(['force-unlock', '-force', id], workspace)).ok;
  }

  async #run(args: string[], workspace: string): Promise<Buffer> {
    const result = await this.#try(args, workspace);
    if (!result.ok) throw this.#failure(args.slice(0, 2).join(' '), result);
    return result.stdout;
  }

  async #try(args: string[], workspace: string): Promise<Captured> {
    const dir = await (this.#dir ??= this.#init());
    return capture(
      engineCommand(await this.#access.program(), args, dir, { TF_WORKSPACE: workspace, TF_CLI_ARGS: '' }),
    );
  }

  async #init(): Promise<string> {
    const dir = privateDir();
    const binding = { ...this.#backend, workspace: 'default' };
    writeFileSync(join(dir, 'backend.tf'), backendBlock(binding));
    // init also wants the providers of the default workspace's state. With an empty plugin directory it gives up on
    // them at once, and the backend is set up by then.
    const args = ['init', '-input=false', backendArgument(binding), `-plugin-dir=${privateDir()}`];
    for (let attempt = 1; ; attempt++) {
      const result = await capture(engineCommand(await this.#access.program(), args, dir));
      if (result.ok || initialisedBackend(dir)) return dir;
      // Some backends set up their tables or their default workspace here, which racing steps do at once.
      if (attempt === 3) throw this.#failure('init', result);
      await sleep(Math.random() * 500);
    }
  }

  #failure(command: string, { stderr }: Captured): Failure {
    const said = stripVTControlCharacters(stderr).replace(/^[│╷╵] ?/gm, '');
    return (
      lockFailure(said) ??
      new Failure(
        `"${command}" failed on the ${this.#backend.type} backend. ` +
          `Check backend_config, and that the backend can be reached. It said:\n${said.trim()}`,
      )
    );
  }
}
