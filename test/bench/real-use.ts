import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { awsEnv, awsRelease, awsStack } from '../support/aws.ts';
import { startMoto, type Moto } from '../support/moto.ts';
import { run } from '../support/process.ts';
import type { Proxy } from '../support/proxy.ts';
import { startRegistry } from '../support/registry.ts';
import { repoRoot, scratchDir } from '../support/scratch.ts';
import { startStep, type Reply, type Version } from '../support/step.ts';
import { toolEnv } from '../support/tools.ts';
import { bareJob, ownBin, stepJob, type Job, type Stack, type Work } from './jobs.ts';
import { medians, type Cost } from './measure.ts';
import { behindTls, startStore, type Store, type StoreType } from './stores.ts';
import { printTable, whole } from './table.ts';

export interface Options {
  /** The folder of another resource type's check, in and out. Without it, bare Terraform is the measure. */
  against?: string;
  jobs: string[];
  stores: StoreType[];
  /** Milliseconds that are added to each request. */
  delays: number[];
  rounds?: number;
}

const ROUNDS = { read: 41, withoutProvider: 15, withProvider: 7, download: 1 };

const plainFiles = {
  'src/main.tf': `
variable "v" {}
resource "terraform_data" "part" {
  count = 35
  input = { name = "part-\${count.index}", cidr = cidrsubnet("10.0.0.0/16", 8, count.index) }
}
resource "terraform_data" "release" { input = var.v }
output "release" { value = terraform_data.release.output }
`,
};

/** The jobs beside the same ones of another resource type, or of bare Terraform. */
export async function realUse(options: Options): Promise<void> {
  const moto = await startMoto();
  const rows: string[][] = [];
  // Most of a put's cost is the engine's, so puts run on the first store alone.
  const first = await startStore(options.stores[0]!, moto);
  rows.push(...(await putsWithProvider(options, first, moto)), ...(await putsWithoutProvider(options, first)));
  for (const type of options.jobs.some((job) => job === 'check' || job === 'get') ? options.stores : []) {
    rows.push(...(await reads(options, type === options.stores[0] ? first : await startStore(type, moto))));
  }
  const title = `Real use: ${options.against ?? 'bare Terraform'} → this resource`;
  printTable(title, ['Job', 'Delay, ms', 'Time, ms', 'CPU, ms', 'Memory, MB', 'Provider starts', 'Requests'], rows);
}

async function reads(options: Options, store: Store): Promise<string[][]> {
  const works = (['check', 'get'] as const).filter((work) => options.jobs.includes(work));
  const stack = plainStack(store, 'reads');
  const ours = await apply(stack);
  // Another resource type has versions of its own.
  const theirs = options.against ? (await replyOf<Version[]>('check', stack, options.against)).at(-1) : undefined;
  const rows = [];
  for (const work of works) {
    const jobs: [Job, Job] = [otherJob(options, work, stack, theirs), stepJob(ownBin, work, stack, ours)];
    rows.push(...(await compare(`${work}, ${store.source.backend_type}`, jobs, ROUNDS.read, options, [store.proxy])));
  }
  return rows;
}

async function putsWithoutProvider(options: Options, store: Store): Promise<string[][]> {
  if (!options.jobs.includes('no-provider')) return [];
  const [theirs, ours] = [plainStack(store, 'theirs'), plainStack(store, 'ours')];
  for (const stack of [theirs, ours]) await apply(stack);
  const jobs: [Job, Job] = [otherJob(options, 'change', theirs), stepJob(ownBin, 'change', ours)];
  return compare('put, no provider', jobs, ROUNDS.withoutProvider, options, [store.proxy]);
}

/** Each side has an environment of its own: to this resource, the other's applies would be news for the history. */
async function putsWithProvider(options: Options, store: Store, moto: Moto): Promise<string[][]> {
  const names = { change: 'put, a change', 'saved-plan': 'plan, then apply', 'no-change': 'put, no change' };
  const works = (Object.keys(names) as (keyof typeof names)[]).filter((work) => options.jobs.includes(work));
  if (works.length === 0 && !options.jobs.includes('image')) return [];
  const api = await behindTls(moto);
  const proxies: [Proxy, Proxy] = [store.proxy, api.proxy];
  const env = { ...store.source.env, ...awsEnv(api.endpoint) };
  const lock = await lockFile(env);
  const stackOf = (env_name: string): Stack => ({
    source: { ...store.source, env_name, env },
    files: { ...awsStack(env_name), 'src/.terraform.lock.hcl': lock },
    changes: 0,
  });
  const [theirs, ours] = [stackOf('theirs-aws'), stackOf('ours-aws')];
  for (const stack of works.length > 0 ? [theirs, ours] : [ours]) {
    await apply(stack);
    // The first refresh fills in attributes, so until then a put would still write the state.
    if (works.every((work) => work === 'no-change')) await apply(stack);
  }

  const rows = [];
  for (const work of works) {
    const jobs: [Job, Job] = [otherJob(options, work, theirs), stepJob(ownBin, work, ours)];
    rows.push(...(await compare(names[work], jobs, ROUNDS.withProvider, options, proxies)));
  }
  if (!options.jobs.includes('image')) return rows;
  const { name, jobs } = await downloadOrImage(ours);
  return [...rows, ...(await compare(name, jobs, ROUNDS.download, { ...options, delays: [0] }, proxies))];
}

/** This resource's put of no change: with a download from a registry on loopback, and with the cache of an image. */
async function downloadOrImage(stack: Stack): Promise<{ name: string; jobs: [Job, Job] }> {
  const release = awsRelease();
  const download = { TF_CLI_CONFIG_FILE: (await startRegistry([release])).cliConfigFile };
  const image = { ...download, TF_PLUGIN_CACHE_DIR: scratchDir('providers') };
  await run(join(repoRoot, 'scripts/cache-providers.sh'), [scratchDir('locks', stack.files)], {
    env: { ...toolEnv(), ...image },
  });
  const job = (env: object) =>
    stepJob(ownBin, 'no-change', { ...stack, source: { ...stack.source, env: { ...stack.source.env, ...env } } });
  const name = `put, download of ${whole(statSync(release.zip).size / 1e6, 'MB')} → providers in the image`;
  return { name, jobs: [job(download), job(image)] };
}

/** A row for each delay. The requests that count are those through the first proxy. */
async function compare(name: string, jobs: [Job, Job], rounds: number, options: Options, proxies: [Proxy, ...Proxy[]]) {
  const rows = [];
  for (const delay of options.delays) {
    for (const proxy of proxies) proxy.rule = () => ({ delay });
    const [theirs, ours] = await medians(jobs, options.rounds ?? rounds, proxies[0]);
    for (const proxy of proxies) proxy.rule = () => {};
    const both = (key: keyof Cost) => `${whole(theirs![key])} → ${whole(ours![key])}`;
    const costs = (['wallMs', 'cpuMs', 'megabytes'] as const).map(
      (key) => `${both(key)} (${(ours![key] / theirs![key]).toFixed(2)})`,
    );
    rows.push([name, String(delay), ...costs, both('providerStarts'), both('requests')]);
    console.error(rows.at(-1)!.join(' | '));
  }
  return rows;
}

const plainStack = ({ source }: Store, env_name: string): Stack => ({
  source: { ...source, env_name },
  files: plainFiles,
  changes: 0,
});

const otherJob = ({ against }: Options, work: Work, stack: Stack, version?: Version): Job =>
  against ? stepJob(against, work, stack, version) : bareJob(work, stack);

/** Repositories commit one, and it has init check the provider's sum. */
async function lockFile(env: Record<string, string>): Promise<Buffer> {
  const cwd = join(scratchDir('lock', awsStack('lock')), 'src');
  await run('terraform', ['init'], { cwd, env: { ...toolEnv(), ...env } });
  return readFileSync(join(cwd, '.terraform.lock.hcl'));
}

const apply = async (stack: Stack) => (await replyOf<Reply>('out', stack)).version;

async function replyOf<R>(name: 'check' | 'out', { source, files, changes }: Stack, binDir?: string): Promise<R> {
  const params = { terraform_source: 'src', vars: { v: `change-${changes}` } };
  const { reply, log } = await startStep<R>(name, { source, ...(name === 'out' && { params }) }, { files, binDir })
    .done;
  if (!reply) throw new Error(`${name} failed:\n${log}`);
  return reply;
}
