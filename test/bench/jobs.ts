import { join } from 'node:path';
import { GetObjectCommand } from '@aws-sdk/client-s3';
import { historyKey } from '../support/history.ts';
import type { Resource } from '../support/resource.ts';
import { repoRoot, scratchDir, type Files } from '../support/scratch.ts';
import { buildEnv, type Version } from '../support/step.ts';

export type Step = 'check' | 'get' | 'put';

/** Programs that run in turn, in one directory. */
export interface Run {
  commands: [file: string, ...args: string[]][];
  cwd: string;
  env?: Record<string, string>;
  input?: string;
}

/** Lays out a fresh directory for each run, as a new container would have. */
export type Job = () => Run;

export const ownBin = join(repoRoot, 'bin');

let lastChange = 0;

/** A step of any resource type. Each put replaces one resource. */
export function stepJob(binDir: string, step: Step, r: Resource, version: Version | undefined, files: Files): Job {
  return () => {
    const cwd = scratchDir(step, step === 'put' ? files : {});
    const request = step === 'put' ? { params: { vars: { v: `change-${++lastChange}` } } } : { version };
    return {
      commands: [step === 'check' ? [join(binDir, 'check')] : [join(binDir, step === 'get' ? 'in' : 'out'), cwd]],
      cwd,
      env: step === 'check' ? {} : buildEnv(2000 + lastChange),
      input: JSON.stringify({ source: r.source, ...request }),
    };
  };
}

/** The same job on the same state with bare Terraform. Only a put has a configuration. */
export function baselineJob(step: Step, r: Resource, files: Files): Job {
  const workspace = String(r.source.env_name);
  const backend = {
    'src/backend.tf.json': JSON.stringify({ terraform: { backend: { s3: r.source.backend_config } } }),
  };
  return () => {
    const check = ['init', 'workspace list', 'state pull'];
    const put = ['init', `workspace select ${workspace}`, `apply -auto-approve -var v=change-${++lastChange}`];
    const lines = { check, get: [...check, 'output -json'], put: [...put, 'output -json'] }[step];
    return {
      commands: lines.map((line) => ['terraform', ...line.split(' ')]),
      cwd: join(scratchDir('baseline', { ...backend, ...(step === 'put' && files) }), 'src'),
      env: { TF_INPUT: '0', ...(step !== 'put' && { TF_WORKSPACE: workspace }) },
    };
  };
}

/** The least that Node can do for a check: check's two reads in parallel, signed beforehand, with no library. */
export async function floorJob(r: Resource, endpoint: string): Promise<Job> {
  const reads = await Promise.all([historyKey(r), r.stateKey()].map((key) => signedRead(r, key)));
  const script = `for (const read of ${JSON.stringify(reads)}) {
  require('node:http').get(${JSON.stringify(endpoint)}, read, (reply) => {
    if (reply.statusCode !== 200) process.exit(1);
    reply.resume();
  });
}`;
  return () => ({ commands: [['node', 'floor.cjs']], cwd: scratchDir('floor', { 'floor.cjs': script }) });
}

/** Sends a read and keeps it. Its signature is good for a quarter of an hour. */
async function signedRead({ bucket }: Resource, Key: string) {
  const command = new GetObjectCommand({ Bucket: bucket.name, Key });
  let read = {};
  command.middlewareStack.add(
    (next) => (args) => {
      const { path, headers } = args.request as { path: string; headers: object };
      read = { path: `${path}?x-id=GetObject`, headers };
      return next(args);
    },
    { step: 'deserialize' },
  );
  await (await bucket.client.send(command)).Body!.transformToByteArray();
  return read;
}
