import type { Version } from '../step.ts';
import { Build, type Resource } from './build.ts';
import { parseConfig, type Config, type Job, type Keys } from './config.ts';
import { History } from './history.ts';
import { identity } from './identity.ts';
import type { ResourceType } from './resource-type.ts';
import { chooseInputs, isTriggered, type OutputOrder, type Past } from './scheduler.ts';
import { checkReferences, getsOf, resourceOf, rootStep } from './structure.ts';
import { interpolate } from './vars.ts';

export interface PipelineOptions {
  /** What runs each resource type, by its name in the pipeline. */
  types: Record<string, ResourceType>;
  vars?: Keys;
  /** Whether a get may be served from an earlier one. On by default, as in Concourse. */
  cache?: boolean;
  onLog?: (text: string) => void;
}

/** Runs a pipeline by Concourse's rules, one build at a time. */
export class Pipeline implements Past {
  readonly builds: Build[] = [];
  outputOrder: OutputOrder = 'put';
  private config!: Config;
  private readonly histories = new Map<string, History>();
  private readonly cache = new Map<string, string>();

  constructor(
    yaml: string,
    private readonly options: PipelineOptions,
  ) {
    this.set(yaml);
  }

  /** As `fly set-pipeline`: builds stay, and so does the history of each unchanged source. */
  set(yaml: string): void {
    this.config = parseConfig(yaml);
    checkReferences(this.config);
  }

  historyOf(name: string): History {
    return this.resource(name).history;
  }

  async check(name: string): Promise<Version[]> {
    const { type, source, history } = this.resource(name);
    history.saveCheck(await type.check({ source, version: history.versions.at(-1) }));
    return history.versions;
  }

  /** As the + button: checks the job's inputs, then builds. The build must succeed, unless it `fails`. */
  async run(name: string, { fails = false } = {}): Promise<Build> {
    const job = this.config.jobs.find((each) => each.name === name);
    if (!job) throw new Error(`No job ${name}`);
    for (const get of getsOf(job)) await this.check(resourceOf(get));
    const inputs = chooseInputs(job, this);
    if (!inputs) throw new Error(`No versions satisfy the inputs of ${name}`);
    const build = await this.build(job, inputs);
    if (build.succeeded === fails) throw new Error(`${name} ${fails ? 'did not fail' : 'failed'}:\n${build.log}`);
    return build;
  }

  /** Checks every resource and builds what that triggers, until nothing is. Gives those builds, failed ones too. */
  async settle(): Promise<Build[]> {
    const started: Build[] = [];
    while (started.length < 50) {
      for (const { name } of this.config.resources) await this.check(name);
      const next = this.config.jobs
        .map((job) => ({ job, inputs: chooseInputs(job, this) }))
        .find(({ job, inputs }) => inputs && isTriggered(job, inputs, this));
      if (!next) return started;
      started.push(await this.build(next.job, next.inputs!));
    }
    throw new Error('The pipeline triggers itself without end');
  }

  private async build(job: Job, inputs: Build['inputs']): Promise<Build> {
    const { vars = {}, cache = true, onLog } = this.options;
    const cluster = { resource: (name: string) => this.resource(name), vars, onLog };
    const build = new Build(this.builds.length + 1, job.name, inputs, {
      ...cluster,
      cache: cache ? this.cache : undefined,
    });
    this.builds.push(build);
    await build.run(rootStep(job));
    return build;
  }

  /** Resources of one image and source share a history. */
  private resource(name: string): Resource {
    const config = this.config.resources.find((each) => each.name === name);
    const type = config && this.options.types[config.type];
    if (!config || !type) throw new Error(`Nothing runs the resource ${name}`);
    const source = interpolate(config.source, this.options.vars ?? {});
    const image = this.config.resource_types.find((each) => each.name === config.type)?.source ?? config.type;
    const id = identity([image, source]);
    if (!this.histories.has(id)) this.histories.set(id, new History());
    return { id, type, source, history: this.histories.get(id)! };
  }
}
