import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { recordingOf, recordingsDir, replay, type Call } from '../../support/pipeline/recording.ts';
import { scenarios } from '../../support/pipeline/scenarios.ts';

const files = readdirSync(recordingsDir);
const read = (file: string): Call[] => parse(readFileSync(join(recordingsDir, file), 'utf8'), { maxAliasCount: -1 });

/** Steps of different names may run in parallel, so only those of one name have an order. */
const comparable = (calls: Call[]) =>
  calls.map((call) => ({
    ...call,
    builds: call.builds.map((build) => ({
      ...build,
      steps: build.steps.toSorted((a, b) => a.name.localeCompare(b.name)),
    })),
  }));

test.concurrent.for(files)('the runner does what Concourse did in %s', async (file, { expect }) => {
  expect(comparable(await replay(read(file)))).toEqual(comparable(read(file)));
});

test('each scenario is recorded', () => {
  expect(files).toEqual(expect.arrayContaining(Object.keys(scenarios).map(recordingOf)));
});
