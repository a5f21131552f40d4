import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import { awsEnv, awsStack } from '../support/aws.ts';
import { startCloud } from '../support/clouds/cloud.ts';
import type { CloudType } from '../support/clouds/emulators.ts';
import { certificate } from '../support/clouds/identity.ts';
import { freshBucket } from '../support/minio.ts';
import { startMoto, type Moto } from '../support/moto.ts';
import { run } from '../support/process.ts';
import { startProxy, type Proxy } from '../support/proxy.ts';
import { scratchDir } from '../support/scratch.ts';
import { startStep, type Reply, type Version } from '../support/step.ts';
import { toolEnv } from '../support/tools.ts';
import { bareJob, ownBin, stepJob, type Stack, type Step } from './jobs.ts';
import { medians } from './measure.ts';
import { printTable, whole } from './table.ts';

export const STORES = ['s3', 'gcs', 'azurerm'] as const;
export const STEPS: Step[] = ['check', 'get', 'put', 'plan, then apply'];

const delayed = () => ({ delay: 30 });
const READ_ROUNDS = 11;
const PUT_ROUNDS = 3;

/** The steps beside bare Terraform, and beside the executables in `against`. Puts come last: they move the state on. */
export async function realUse(against: string | undefined, stores: readonly string[], steps: Step[]): Promise<void> {
  const moto = await startMoto();
  const aws = awsEnv((await behindTls(moto)).endpoint);
  const rows = [];
  const lock = await lockFile(aws);
  for (const type of stores) {
    const { proxy, source } = await (type === 's3' ? onS3(moto) : onCloud(type as CloudType));
    const stack: Stack = {
      source: { ...source, env_name: 'staging', env: { ...source.env, ...aws, SSL_CERT_FILE: certificate().certFile } },
      files: { ...awsStack(type), 'src/.terraform.lock.hcl': lock },
    };
    const { version } = await replyOf<Reply>('out', stack);
    // Another resource type has versions of its own.
    const theirs = against ? (await replyOf<Version[]>('check', stack, against)).at(-1) : undefined;

    for (const step of steps.filter((each) => type === 's3' || each !== 'plan, then apply')) {
      const jobs = {
        'bare Terraform': bareJob(step, stack),
        ...(against && step !== 'plan, then apply' && { 'old resource': stepJob(against, step, stack, theirs) }),
        'this resource': stepJob(ownBin, step, stack, version),
      };
      const rounds = step === 'check' || step === 'get' ? READ_ROUNDS : type === 's3' ? PUT_ROUNDS : 1;
      const costs = await medians(Object.values(jobs), rounds, proxy);
      for (const [position, name] of Object.keys(jobs).entries()) {
        const cost = costs[position]!;
        const cell = (key: 'wallMs' | 'cpuMs' | 'megabytes') =>
          whole(cost[key]) + (name === 'this resource' ? ` (${(cost[key] / costs.at(-2)![key]).toFixed(2)})` : '');
        const counts = [whole(cost.providerStarts), whole(cost.requests)];
        rows.push([`${type}, ${step}: ${name}`, cell('wallMs'), cell('cpuMs'), cell('megabytes'), ...counts]);
      }
    }
  }
  printTable('Real use', ['Job', 'Wall, ms', 'CPU, ms', 'Memory, MB', 'Provider starts', 'Requests'], rows);
}

/** Repositories commit one, and it has init check the provider's sum. */
async function lockFile(env: Record<string, string>): Promise<Buffer> {
  const cwd = join(scratchDir('lock', awsStack('lock')), 'src');
  await run('terraform', ['init'], { cwd, env: { ...toolEnv(), ...env } });
  return readFileSync(join(cwd, '.terraform.lock.hcl'));
}

async function replyOf<R>(name: 'check' | 'out', { source, files }: Stack, binDir?: string): Promise<R> {
  const request = name === 'out' ? { source, params: { terraform_source: 'src' } } : { source };
  const { reply, log } = await startStep<R>(name, request, { files, binDir }).done;
  if (!reply) throw new Error(`${name} failed:\n${log}`);
  return reply;
}

async function behindTls(moto: Moto): Promise<{ endpoint: string; proxy: Proxy }> {
  const proxy = await startProxy(moto, delayed);
  const { cert, key } = certificate();
  const server = createServer({ cert, key, noDelay: true }, (socket) => {
    const inner = connect({ port: Number(new URL(proxy.endpoint).port), host: '127.0.0.1', noDelay: true });
    pipeline(socket, inner, socket, () => {});
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { endpoint: `https://127.0.0.1:${(server.address() as AddressInfo).port}`, proxy };
}

async function onS3(moto: Moto) {
  const { endpoint, proxy } = await behindTls(moto);
  const backend_config = {
    ...(await freshBucket(moto)).backendConfig(),
    endpoints: { s3: endpoint, sts: endpoint },
    assume_role: { role_arn: moto.roleArn('deploy') },
  };
  return { proxy, source: { backend_type: 's3', backend_config, env: {} } };
}

async function onCloud(type: CloudType) {
  const { proxy, source, secure, place, ways } = await (await startCloud(type)).freshBucket();
  proxy.rule = delayed;
  if (type === 'gcs')
    source.backend_config = { ...place, ...ways.serviceAccount, storage_custom_endpoint: `${secure}/storage/v1/` };
  return { proxy, source };
}
