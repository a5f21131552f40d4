import type { S3Server } from '../support/backend-config.ts';
import { app } from '../support/configurations.ts';
import { freshBucket } from '../support/minio.ts';
import { startProxy } from '../support/proxy.ts';
import { resource, type Resource } from '../support/resource.ts';
import { baselineJob, floorJob, ownBin, stepJob, type Job, type Step } from './jobs.ts';
import { costs, medians } from './measure.ts';
import { printTable, whole } from './table.ts';

const STEPS: Step[] = ['check', 'get', 'put'];
const DELAY_MS = 30;
const ROUNDS = { loopback: 21, delayed: 7 };

type Contenders = Record<Step, Record<string, Job>>;

/** The steps beside bare Terraform, and beside the executables in `against`, on a state of one resource. */
export async function compare(server: S3Server, against: string | undefined, timeOnly: boolean): Promise<void> {
  const proxy = await startProxy(server, () => ({ delay: DELAY_MS }));
  const via = async (route?: typeof proxy) => {
    const r = await resource({ bucket: await freshBucket(server), files: app, proxy: route });
    return contenders(r, (route ?? server).endpoint, against);
  };
  await printTimes('Time on loopback', await via(), ROUNDS.loopback);
  await printTimes(`Time with ${DELAY_MS} ms added to each request`, await via(proxy), ROUNDS.delayed);

  if (!timeOnly) {
    proxy.rule = () => {};
    const jobs = await via(proxy);
    const rows = [];
    for (const step of STEPS) {
      for (const [name, job] of Object.entries(jobs[step])) {
        const { megabytes, requests, starts } = await costs(job, proxy);
        rows.push([`${step}: ${name}`, whole(megabytes, 'MB'), whole(requests), whole(starts)]);
      }
    }
    printTable('Memory, requests and starts', ['Job', 'Peak memory', 'S3 requests', 'Terraform starts'], rows);
  }
  await proxy.stop();
}

async function contenders(r: Resource, endpoint: string, against: string | undefined): Promise<Contenders> {
  const { version } = (await r.put()).reply;
  // Another resource type has versions of its own.
  const theirs = against ? (await r.check(undefined, { binDir: against })).reply.at(-1) : undefined;
  const of = (step: Step) => ({
    'bare Terraform': baselineJob(step, r, app),
    'this resource': stepJob(ownBin, step, r, version, app),
    ...(against && { '--against': stepJob(against, step, r, theirs, app) }),
  });
  return { check: { ...of('check'), 'two bare reads': await floorJob(r, endpoint) }, get: of('get'), put: of('put') };
}

/** Puts come last, as they move the state on. */
async function printTimes(title: string, jobs: Contenders, rounds: number): Promise<void> {
  const others = Object.keys(jobs.check).slice(1);
  const rows = [];
  for (const step of STEPS) {
    const [baseline, ...times] = await medians(Object.values(jobs[step]), rounds);
    const cells = others.flatMap((_, position) => {
      const ms = times[position];
      return ms ? [whole(ms, 'ms'), (ms / baseline!).toFixed(2)] : ['', ''];
    });
    rows.push([step, whole(baseline!, 'ms'), ...cells]);
  }
  const header = others.flatMap((name) => [name[0]!.toUpperCase() + name.slice(1), 'Ratio']);
  printTable(`${title} (${rounds} rounds)`, ['Step', 'Bare Terraform', ...header], rows);
}
