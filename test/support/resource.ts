import { stateKey } from './backend-config.ts';
import { laptop } from './laptop.ts';
import { freshBucket, type Bucket } from './minio.ts';
import type { Files } from './scratch.ts';
import { buildEnv, startStep } from './step.ts';
import type { Executable, Reply, RunningStep, StepOptions, Version } from './step.ts';
import { engines, type EngineName } from './tools.ts';

type Keys = Record<string, unknown>;

export interface ResourceOptions {
  engine?: EngineName;
  /** Laid over the default: S3 in a fresh bucket, `env_name: staging`, `terraform_source: src`. `undefined` unsets. */
  source?: Keys;
  /** Laid over the default `backend_config`. */
  backendConfig?: Keys;
  /** To share one with another resource. */
  bucket?: Bucket;
  /** Sends the steps' requests, but not the laptop's, through a proxy. */
  proxy?: { endpoint: string };
  /** The inputs of each put that gives none, such as `{ 'src/main.tf': '...' }`. */
  files?: Files;
  env?: StepOptions['env'];
}

export interface Options extends StepOptions {
  /** BUILD_ID; a fresh one by default. */
  build?: number | string;
  /** Laid over the resource's source, for this step. */
  source?: Keys;
  /** The step must fail. Without this, it must succeed. */
  fails?: boolean;
}

export type Resource = Awaited<ReturnType<typeof resource>>;

let lastBuild = 1000;

/** Drives the built executables for one resource of a pipeline. */
export async function resource(settings: ResourceOptions = {}) {
  const { engine = 'terraform', proxy } = settings;
  const bucket = settings.bucket ?? (await freshBucket());
  const sourceVia = (endpoint: string): Keys => ({
    backend_type: 's3',
    backend_config: { ...bucket.backendConfig(engine, { endpoint }), ...settings.backendConfig },
    env_name: 'staging',
    terraform_source: 'src',
    ...(engines[engine].engine === 'opentofu' && { engine: 'opentofu' }),
    ...settings.source,
  });
  const source = sourceVia((proxy ?? bucket.server).endpoint);

  function start<R>(name: Executable, request: Keys, options: Options): RunningStep<R> {
    const build = name === 'check' ? {} : buildEnv(options.build ?? ++lastBuild);
    const env = { ...build, ...settings.env, ...options.env };
    return startStep<R>(name, { source: { ...source, ...options.source }, ...request }, { engine, ...options, env });
  }
  const startCheck = (version?: Version, options: Options = {}) => start<Version[]>('check', { version }, options);
  const startGet = (version: Version, params?: Keys, options: Options = {}) =>
    start<Reply>('in', { version, params }, options);
  const startPut = (params?: Keys, options: Options = {}) =>
    start<Reply>('out', { params }, { files: settings.files, ...options });

  const laptopIn = (name: string, files: Files, ...args: string[]) => {
    const { backend_type, backend_config } = sourceVia(bucket.server.endpoint);
    // The same files serve a put and the laptop.
    const root = Object.entries(files).map(([path, content]) => [path.replace(/^src\//, ''), content]);
    const workspace = { engine, backendType: String(backend_type), backendConfig: backend_config, name };
    return laptop(workspace, Object.fromEntries(root), args);
  };
  const envName = String(source.env_name ?? 'default');

  return {
    source,
    bucket,
    /** Where the state lies, with the default `key` and `workspace_key_prefix`. */
    stateKey: (name = envName) => (name === 'default' ? stateKey : `env:/${name}/${stateKey}`),
    startCheck,
    startGet,
    startPut,
    check: (version?: Version, options?: Options) => finish(startCheck(version, options), options),
    get: (version: Version, params?: Keys, options?: Options) => finish(startGet(version, params, options), options),
    put: (params?: Keys, options?: Options) => finish(startPut(params, options), options),
    /** Bare Terraform on the same state: `r.laptop(files, 'apply', '-auto-approve')`. */
    laptop: (files: Files, ...args: string[]) => laptopIn(envName, files, ...args),
    laptopIn,
  };
}

async function finish<R>(step: RunningStep<R>, { fails = false }: Options = {}) {
  const result = await step.done;
  if (fails === (result.code === 0)) {
    const outcome = fails ? 'succeeded, but should have failed' : `failed (${result.code ?? result.signal})`;
    throw new Error(`The step ${outcome}:\n${result.log}`);
  }
  return result;
}
