import type { S3Server } from '../support/backend-config.ts';
import { app } from '../support/configurations.ts';
import { freshBucket } from '../support/minio.ts';
import { startProxy } from '../support/proxy.ts';
import { resource } from '../support/resource.ts';
import { baselineJob, ownBin, stepJob } from './jobs.ts';
import { costs, medians } from './measure.ts';
import { added, addResources, seed, sizes } from './seed.ts';
import { printTable, whole } from './table.ts';

const READ_ROUNDS = 11;
const RESOURCES = [500, 5000];

export async function readGrowth(server: S3Server): Promise<void> {
  const proxy = await startProxy(server);
  const seeded = [];
  for (const [name, size] of Object.entries(sizes)) {
    const bucket = await freshBucket(server);
    const version = await seed(bucket, size);
    seeded.push({ name, version, direct: await resource({ bucket }), watched: await resource({ bucket, proxy }) });
  }
  for (const step of ['check', 'get'] as const) {
    const jobs = seeded.map(({ direct, version }) => stepJob(ownBin, step, direct, version, {}));
    const times = await medians(jobs, READ_ROUNDS);
    const rows = [];
    for (const [position, { name, watched, version }] of seeded.entries()) {
      const { megabytes, requests, kilobytesRead } = await costs(stepJob(ownBin, step, watched, version, {}), proxy);
      rows.push([
        name,
        whole(times[position]!, 'ms'),
        whole(megabytes, 'MB'),
        whole(requests),
        whole(kilobytesRead, 'KB'),
      ]);
    }
    printTable(
      `Growth of ${step} (${READ_ROUNDS} rounds)`,
      ['Size', 'Time', 'Peak memory', 'S3 requests', 'Read'],
      rows,
    );
  }
  await proxy.stop();
}

export async function putGrowth(server: S3Server): Promise<void> {
  const rows = [];
  for (const count of RESOURCES) {
    const r = await resource({ bucket: await freshBucket(server), files: app });
    await r.put();
    await addResources(r, count - 1);
    const files = { ...app, ...added(count - 1) };
    const [baseline, own] = await medians(
      [baselineJob('put', r, files), stepJob(ownBin, 'put', r, undefined, files)],
      1,
    );
    rows.push([whole(count), whole(baseline!, 'ms'), whole(own!, 'ms'), (own! / baseline!).toFixed(2)]);
  }
  printTable('Growth of put (1 round)', ['Resources', 'Bare Terraform', 'This resource', 'Ratio'], rows);
}
