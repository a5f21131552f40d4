import type { S3Server } from '../support/backend-config.ts';
import { app, main } from '../support/configurations.ts';
import { historyBytes } from '../support/history.ts';
import { freshBucket } from '../support/minio.ts';
import { ownUse } from '../support/probe.ts';
import { startProxy } from '../support/proxy.ts';
import { resource, type Options, type Resource } from '../support/resource.ts';
import { added, addResources, seed, sizes } from '../support/seed.ts';
import { printTable, whole } from './table.ts';

/** Prepares an input of this size, and runs the step that is measured with `measured()` as its options. */
type Case = (r: Resource, size: number, measured: () => Options) => Promise<unknown>;

const withHistory = (r: Resource, revisions: number) => seed(r.bucket, { ...sizes.small, revisions });
const largeOutput = (megabytes: number) => ({
  ...main('output "text" { value = file("text") }'),
  'src/text': 'a line of text.\n'.repeat(megabytes * 65_536),
});

const cases: [name: string, sizes: [number, number], run: Case][] = [
  ['check: revisions', [10, 10_000], async (r, size, measured) => r.check(await withHistory(r, size), measured())],
  ['get: revisions', [10, 10_000], async (r, size, measured) => r.get(await withHistory(r, size), {}, measured())],
  [
    'put: revisions',
    [10, 10_000],
    (r, size, measured) => withHistory(r, size).then(() => r.put({ vars: { v: 'two' } }, measured())),
  ],
  [
    'put: resources replaced',
    [500, 5000],
    async (r, size, measured) => {
      await r.put();
      await addResources(r, size);
      await r.put({ plan_only: true }, { ...measured(), files: { ...app, ...added(size, 'two') } });
    },
  ],
  [
    'put: files that a plan makes',
    [2000, 20_000],
    (r, size, measured) => {
      // A data source that runs a script would do the same; the engine's wrapper needs no provider for it.
      const script = `#!/bin/sh
[ "$1" != plan ] || { mkdir made && cd made && seq ${size} | split -l 1 -a 5 && cd ..; }
exec terraform "$@"`;
      return r.put({ plan_only: true, engine_path: 'engine' }, { ...measured(), files: { ...app, engine: script } });
    },
  ],
  [
    'put: secrets, each with 6 KB of log',
    [50, 500],
    (r, size, measured) => {
      const secrets = Array.from({ length: size }, (_, number) => `secret-${number}-${'x'.repeat(number % 20)}`);
      const files = {
        ...main(`variable "secrets" { sensitive = true }
          resource "terraform_data" "loud" {
            provisioner "local-exec" { command = "cat log" }
          }`),
        'src/log': secrets.map((secret) => `${'a line of the log, '.repeat(4)}${secret}\n`.repeat(64)).join(''),
      };
      return r.put({ vars: { secrets } }, { ...measured(), files });
    },
  ],
  ['put: MB of output', [1, 10], (r, size, measured) => r.put({}, { ...measured(), files: largeOutput(size) })],
  [
    'get: MB of output',
    [1, 10],
    async (r, size, measured) => r.get((await r.put({}, { files: largeOutput(size) })).reply.version, {}, measured()),
  ],
];

/** The resource's own process, without the engine, on a small and a large input of each kind. */
export async function growth(server: S3Server): Promise<void> {
  const proxy = await startProxy(server);
  const rows = [];
  for (const [name, both, run] of cases) {
    const results: number[][] = [];
    for (const size of both) {
      const use = ownUse();
      const source = { history: { keep: 10_000 } };
      await run(await resource({ bucket: await freshBucket(server), proxy, files: app, source }), size, () => {
        proxy.requests.length = 0;
        return { env: use.env };
      });
      results.push([size, use.read().cpuMs, use.read().megabytes, historyBytes(proxy) / 1024]);
    }
    rows.push([name, ...results[0]!.map((small, column) => `${whole(small)} → ${whole(results[1]![column]!)}`)]);
  }
  printTable('Growth', ['Step and input', 'Size', 'CPU, ms', 'Memory, MB', 'History moved, KB'], rows);
}
