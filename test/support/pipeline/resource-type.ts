import { cpSync } from 'node:fs';
import { scratchDir, writeFiles, type Files } from '../scratch.ts';
import { startStep, type Executable, type StepOptions, type Version } from '../step.ts';
import type { Keys } from './config.ts';
import { same } from './identity.ts';

/** A step that ended with a non-zero exit code. It fails its build; any other error fails the test. */
export class StepFailed extends Error {}

export interface Container {
  dir?: string;
  env?: Record<string, string>;
  onLog?: (text: string) => void;
}

export interface ResourceType {
  check(request: { source: Keys; version?: Version }): Promise<Version[]>;
  get(request: { source: Keys; version: Version; params?: Keys }, container: Container): Promise<unknown>;
  put(request: { source: Keys; params?: Keys }, container: Container): Promise<{ version: Version }>;
}

/** The built executables. `backendConfig` is laid over each source's, to send a real pipeline to a local server. */
export function executables({ backendConfig, ...options }: StepOptions & { backendConfig: Keys }): ResourceType {
  async function call<R>(name: Executable, request: { source: Keys }, container: Container = {}): Promise<R> {
    const source = {
      ...request.source,
      backend_config: { ...(request.source.backend_config as Keys), ...backendConfig },
    };
    const { code, log, reply } = await startStep<R>(name, { ...request, source }, { ...options, ...container }).done;
    if (code !== 0) throw new StepFailed(log);
    return reply;
  }
  return {
    check: (request) => call('check', request),
    get: (request, container) => call('in', request, container),
    put: (request, container) => call('out', request, container),
  };
}

/** Stands in for git, a timer or a chat: each version is a folder, and puts are only noted. */
export class FolderResource implements ResourceType {
  readonly puts: { params?: Keys; dir: string }[] = [];
  private readonly folders: string[] = [];

  constructor(private readonly base?: string) {}

  /** A new version: the last one's files, or else the base folder's, with these changes. */
  commit(changes: Files = {}): this {
    const folder = scratchDir('commit');
    const previous = this.folders.at(-1) ?? this.base;
    if (previous) cpSync(previous, folder, { recursive: true });
    this.folders.push(writeFiles(folder, changes));
    return this;
  }

  async check({ version }: { version?: Version }) {
    const all = this.folders.map((_, index) => ({ ref: String(index) }));
    return all.slice(version ? all.findIndex((each) => same(each, version)) : -1);
  }

  async get({ version }: { version: Version }, { dir }: Container) {
    cpSync(this.folders[Number(version.ref)]!, dir!, { recursive: true });
  }

  async put({ params }: { params?: Keys }, { dir }: Container) {
    this.puts.push({ params, dir: dir! });
    if (this.folders.length === 0) this.commit();
    return { version: { ref: String(this.folders.length - 1) } };
  }
}
