import { createHash } from 'node:crypto';
import pMap from 'p-map';
import { fillPages } from '../../src/history/pages.ts';
import { app } from './configurations.ts';
import { historyKey, readIndex } from './history.ts';
import type { Bucket } from './minio.ts';
import { resource, type Resource } from './resource.ts';
import type { Version } from './step.ts';

export interface Size {
  revisions: number;
  environments: number;
  stateBytes: number;
}

/** Sizes that must not matter to check and get. */
export const sizes = {
  small: { revisions: 10, environments: 1, stateBytes: 50 * 1024 },
  large: { revisions: 10_000, environments: 100, stateBytes: 50 * 1024 * 1024 },
} satisfies Record<string, Size>;

/** Fills a bucket with one real apply, multiplied, and gives the newest version. Older revisions get no record. */
export async function seed(bucket: Bucket, size: Size): Promise<Version> {
  const r = await resource({ bucket, files: app });
  const { version } = (await r.put()).reply;
  const smallState = await bucket.get(r.stateKey());
  const index = await readIndex(r);

  for (let number = 1; number < size.environments; number++) {
    const key = r.stateKey(`other-${number}`);
    await bucket.put(key, smallState);
    await bucket.put(historyKey(r).replace(r.stateKey(), key), JSON.stringify(index));
  }

  const [real] = index.entries;
  const entries = Array.from({ length: size.revisions }, (_, position) => {
    const id = position === size.revisions - 1 ? real.id : hash('sha256', String(position)).slice(0, 16);
    return { ...real, id, revision: `${position + 1}-${id.slice(0, 6)}` };
  });
  const copies = Math.ceil(size.stateBytes / JSON.stringify(JSON.parse(smallState).resources[0].instances[0]).length);
  const state = await addResources(r, copies);
  const known = { ...index.state, digest: hash('sha256', state), tag: `"${hash('md5', state)}"` };
  const paged = fillPages({ ...index, count: size.revisions, versions: size.revisions, entries, state: known });
  const files = Object.entries({ ...paged.files, 'index.json': JSON.stringify(paged.index) });
  await pMap(files, ([name, body]) => bucket.put(historyKey(r, name), body), { concurrency: 8 });
  return { ...version, revision: entries.at(-1)!.revision };
}

/** The configuration of what `addResources` adds. */
export const added = (count: number, trigger = 'one') => ({
  'src/added.tf': `resource "terraform_data" "added" {
  count            = ${count}
  input            = "one"
  triggers_replace = "${trigger}"
}`,
});

/** Copies the resource of `app` within the state, and gives that. Terraform takes minutes to create thousands. */
export async function addResources(r: Resource, count: number): Promise<string> {
  const state = JSON.parse(await r.bucket.get(r.stateKey()));
  const [real] = state.resources;
  const instances = Array.from({ length: count }, (_, index_key) => ({ ...real.instances[0], index_key }));
  const text = JSON.stringify({ ...state, resources: [{ ...real, name: 'added', instances }, real] });
  await r.bucket.put(r.stateKey(), text);
  return text;
}

const hash = (algorithm: string, text: string) => createHash(algorithm).update(text).digest('hex');
