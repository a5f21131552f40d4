import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { parseJson } from '../../src/formats/json.ts';
import { startProcess } from './process.ts';
import { resource } from './resource.ts';
import { scratchDir, writeFiles, type Files } from './scratch.ts';
import { engines, providerMirror, toolEnv, type EngineName } from './tools.ts';

/** One job, said in the resource's terms and in the bare engine's. The root module is `src`. */
export interface Job {
  engine: EngineName;
  files: Files;
  /** Each link's target. */
  links?: Record<string, string>;
  params?: Record<string, unknown>;
  /** With this, the resource saves a plan, and a second put with these params applies it. */
  planRun?: Record<string, unknown>;
  bare?: { files?: Files; flags?: string[]; env?: Record<string, string>; imports?: Record<string, string> };
}

export type Outcome = { log: string } & ({ result: 'failed' } | { result: Record<string, unknown> });

/** A step's directory. */
export function stepDir({ files, links = {} }: Pick<Job, 'files' | 'links'>): string {
  const dir = scratchDir('step', files);
  for (const [path, target] of Object.entries(links)) symlinkSync(target, join(dir, path));
  return dir;
}

export async function withBareEngine(job: Job): Promise<Outcome> {
  const { files = {}, flags = [], imports = {} } = job.bare ?? {};
  const cwd = join(writeFiles(stepDir(job), files), 'src');
  const env = { ...toolEnv(job.engine), TF_INPUT: '0', ...job.bare?.env };
  const commands = [
    ['init', ...flags],
    ...Object.entries(imports).map((pair) => ['import', ...flags, ...pair]),
    ['apply', '-auto-approve', ...flags],
    ['output', '-json'],
  ];
  let stdout = '';
  for (const args of commands) {
    const exit = await startProcess(engines[job.engine].binary, args, { cwd, env }).done;
    if (exit.code !== 0) return { result: 'failed', log: exit.log };
    stdout = exit.stdout;
  }
  const outputs = parseJson(stdout);
  const metadata = Object.fromEntries(Object.entries(outputs).map(([name, { value }]) => [name, value]));
  const state = join(cwd, 'terraform.tfstate');
  return {
    log: '',
    result: { outputs, metadata, resources: resourcesIn(existsSync(state) ? readFileSync(state, 'utf8') : '{}') },
  };
}

export async function withResource(job: Job): Promise<Outcome> {
  const r = await resource({ engine: job.engine, source: { env_name: 'default' } });
  const puts = job.planRun
    ? [
        { ...job.params, plan_only: true },
        { ...job.planRun, plan_run: true },
      ]
    : [job.params];
  let put;
  for (const params of puts) {
    put = await r.startPut(params, { dir: stepDir(job) }).done;
    if (put.code !== 0) return { result: 'failed', log: put.log };
  }
  const got = await r.get(put.reply.version);
  const [outputs, metadata] = ['outputs.json', 'metadata'].map((name) => parseJson(got.file(name)));
  const hasState = (await r.bucket.list(r.stateKey())).length > 0;
  const resources = resourcesIn(hasState ? await r.bucket.get(r.stateKey()) : '{}');
  return { log: put.log, result: { outputs, metadata, resources } };
}

/** Without the IDs that the engine draws at random. */
function resourcesIn(state: string) {
  const steady = state.replace(/"id": ?"([\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|\d{10,})"/g, '"id": "random"');
  // Terraform 0.12 writes them in any order.
  const address = ({ module = '', mode, type, name }) => [module, mode, type, name].join();
  const resources = (parseJson(steady).resources ?? []).sort((a, b) => address(a).localeCompare(address(b)));
  return resources.flatMap(({ module, mode, type, name, provider, instances }) =>
    instances.map(({ index_key, attributes }) => ({ module, mode, type, name, provider, index_key, attributes })),
  );
}

/** The `random` provider under a name that is not HashiCorp's. */
export function foreignProvider(): string {
  const copy = join(providerMirror(), 'example.com/acme/random');
  if (!existsSync(copy))
    cpSync(join(providerMirror(), 'registry.terraform.io/hashicorp/random'), copy, { recursive: true });
  return 'example.com/acme/random';
}

/** Commits files to the branch `main` of a repository, and gives its source address. */
export function commitModule(files: Files, repo = scratchDir('module')): { repo: string; source: string } {
  const env = { PATH: process.env.PATH };
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.com'];
  writeFiles(repo, files);
  for (const args of [
    ['init', '-b', 'main'],
    ['add', '.'],
    [...identity, 'commit', '-m', 'A change'],
  ]) {
    execFileSync('git', args, { cwd: repo, env, stdio: 'pipe' });
  }
  return { repo, source: `git::file://${repo}?ref=main` };
}
