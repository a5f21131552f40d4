import { scratchDir } from '../scratch.ts';
import { buildEnv, type Version } from '../step.ts';
import { Artifacts } from './artifacts.ts';
import type { Action, Keys, Put, Step } from './config.ts';
import type { History } from './history.ts';
import { identity } from './identity.ts';
import { StepFailed, type Container, type ResourceType } from './resource-type.ts';
import { resourceOf } from './structure.ts';
import { runTask } from './task.ts';
import { interpolate } from './vars.ts';

export interface Resource {
  /** Stands for the type's image and the source. */
  id: string;
  type: ResourceType;
  source: Keys;
  history: History;
}

export interface Cluster {
  resource(name: string): Resource;
  vars: Keys;
  /** The folders of earlier gets, if the cache is on. */
  cache?: Map<string, string>;
  onLog?: (text: string) => void;
}

/** One run of a job. */
export class Build {
  readonly outputs: { resource: string; version: Version }[] = [];
  readonly artifacts = new Artifacts();
  succeeded = false;
  log = '';
  private readonly locals: Keys = {};

  constructor(
    readonly id: number,
    readonly job: string,
    readonly inputs: { name: string; resource: string; version: Version }[],
    private readonly cluster: Cluster,
  ) {}

  async run(plan: Step): Promise<void> {
    this.write(`\n=== ${this.job} #${this.id}\n`);
    this.succeeded = await this.step(plan);
  }

  private async step(step: Step): Promise<boolean> {
    let ok = false;
    for (let attempt = 0; !ok && attempt < (step.attempts ?? 1); attempt++) {
      ok = await this.action(step).catch((error) => {
        if (error instanceof StepFailed) return false;
        throw error;
      });
    }
    if (ok && step.on_success) ok = await this.step(step.on_success);
    if (!ok && step.on_failure) await this.step(step.on_failure);
    return step.ensure ? (await this.step(step.ensure)) && ok : ok;
  }

  private async action(action: Action): Promise<boolean> {
    if ('do' in action) {
      for (const step of action.do) if (!(await this.step(step))) return false;
    } else if ('in_parallel' in action) {
      return (await Promise.all(action.in_parallel.map((step) => this.step(step)))).every(Boolean);
    } else if ('try' in action) {
      await this.step(action.try);
    } else if ('get' in action) {
      const { resource, version } = this.inputs.find(({ name }) => name === action.get)!;
      await this.get(action.get, this.cluster.resource(resource), version, action.params);
    } else if ('put' in action) {
      await this.put(action);
    } else if ('task' in action) {
      this.write(`--- task: ${action.task}\n`);
      const task = { task: action.task, ...this.fill({ config: action.config, params: action.params }) };
      await runTask(task, this.artifacts, (text) => this.write(text));
    } else {
      this.locals[action.load_var] = this.artifacts.load(action);
    }
    return true;
  }

  private async get(name: string, { id, type, source }: Resource, version: Version, written?: Keys): Promise<void> {
    const params = this.params(written);
    const key = identity([id, version, params ?? {}]);
    const cached = this.cluster.cache?.get(key);
    this.write(`--- get: ${name}${cached ? ' (cached)' : ''}\n`);
    const dir = cached ?? scratchDir('get');
    if (!cached) await type.get({ source, version, params }, this.container(dir));
    this.cluster.cache?.set(key, dir);
    this.artifacts.set(name, dir);
  }

  private async put(step: Put): Promise<void> {
    this.write(`--- put: ${step.put}\n`);
    const resource = this.cluster.resource(resourceOf(step));
    const request = { source: resource.source, params: this.params(step.params) };
    const dir = this.artifacts.mount(this.artifacts.inputsOf(step));
    const { version } = await resource.type.put(request, this.container(dir));
    resource.history.savePut(version);
    this.outputs.push({ resource: resourceOf(step), version });
    if (!step.no_get) await this.get(step.put, resource, version, step.get_params);
  }

  /** Empty params are left out of a request. */
  private params(written: Keys = {}): Keys | undefined {
    return Object.keys(written).length > 0 ? this.fill(written) : undefined;
  }

  private fill<T>(value: T): T {
    return interpolate(value, this.cluster.vars, this.locals);
  }

  private container(dir: string): Container {
    return { dir, env: buildEnv(this.id, this.job), onLog: (text) => this.write(text) };
  }

  private write(text: string): void {
    this.log += text;
    this.cluster.onLog?.(text);
  }
}
