import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { freshBucket, type Bucket } from '../support/minio.ts';
import type { Build } from '../support/pipeline/build.ts';
import { example, examplesDir, release } from '../support/pipeline/example.ts';
import { run } from '../support/process.ts';
import { resource } from '../support/resource.ts';
import { repoRoot, scratchDir } from '../support/scratch.ts';
import { toolEnv } from '../support/tools.ts';

type Example = ReturnType<typeof example> & { bucket: Bucket };

const stateKey = 'env:/staging/terraform.tfstate';
const deployed = async (bucket: Bucket) => JSON.parse(await bucket.get(stateKey)).outputs.release?.value;
const outputs = (build?: Build) => JSON.parse(build!.artifacts.read('terraform/metadata'));
const outcomes = (builds: Build[]) => builds.map(({ job, succeeded }) => (succeeded ? job : `${job} failed`));

const scenarios: Record<string, (example: Example) => Promise<void>> = {
  async 'resource-type.yml'({ pipeline }) {
    const builds = await pipeline.settle();
    expect(outcomes(builds)).toEqual(['deploy']);
    expect(outputs(builds[0])).toEqual({ release: 'v1', url: 'https://staging.example.com' });
  },

  async 'plan-then-apply.yml'({ pipeline, git }) {
    for (const name of ['v1', 'v1', 'v2']) {
      git.commit(release(name));
      const builds = await pipeline.settle();
      expect(outcomes(builds)).toEqual(['deploy', 'smoke-test']);
      expect(outputs(builds[1]).release).toBe(name);
    }
  },

  async 'get-with-passed.yml'({ pipeline, git }) {
    for (const name of ['v1', 'v2']) {
      git.commit(release(name));
      const builds = await pipeline.settle();
      expect(outcomes(builds)).toEqual(['deploy', 'smoke-test']);
      expect(builds[1]!.log).toContain(`https://staging.example.com runs ${name}`);
    }
  },

  async 'manual-approval.yml'({ pipeline, git, bucket }) {
    expect(outcomes(await pipeline.settle())).toEqual(['plan']);
    expect(outputs(await pipeline.run('apply')).release).toBe('v1');

    git.commit(release('v2'));
    expect(outcomes(await pipeline.settle())).toEqual(['plan']);
    expect(await deployed(bucket)).toBe('v1');
    git.commit(release('never planned'));
    expect(outputs(await pipeline.run('apply')).release).toBe('v2');

    git.commit({ 'terraform/main.tf': 'variable "release" {}' });
    expect((await pipeline.run('plan', { fails: true })).log).toMatch(/protect/);
  },

  async 'skip-approval.yml'({ pipeline, git, bucket }) {
    expect(outcomes(await pipeline.settle())).toEqual(['plan']);
    await pipeline.run('apply');
    expect(outcomes(await pipeline.settle())).toEqual(['smoke-test']);

    git.commit({ 'README.md': 'No change to the infrastructure.' });
    expect(outcomes(await pipeline.settle())).toEqual(['plan', 'smoke-test']);

    git.commit(release('v2'));
    expect(outcomes(await pipeline.settle())).toEqual(['plan']);
    expect(await deployed(bucket)).toBe('v1');
  },

  async 'pull-request-preview.yml'({ pipeline, git, 'pull-request': pulls }) {
    await pipeline.settle();
    await pipeline.run('apply');
    git.commit(release('v2'));
    expect(outcomes(await pipeline.settle())).toEqual(['plan']);

    pulls.commit(release('proposed'));
    expect(outcomes(await pipeline.settle())).toEqual(['preview']);
    const [comment] = pulls.puts;
    expect(readFileSync(join(comment!.dir, String(comment!.params!.comment_file)), 'utf8')).toContain(
      'terraform_data.app',
    );
    expect(outputs(await pipeline.run('apply')).release).toBe('v2');
  },

  async 'drift-detection.yml'({ pipeline, time, slack, bucket }) {
    expect(outcomes(await pipeline.settle())).toEqual(['deploy']);
    time.commit();
    expect(outcomes(await pipeline.settle())).toEqual(['detect-drift']);
    expect(slack.puts).toEqual([]);

    const files = { 'main.tf': readFileSync(join(examplesDir, 'terraform/main.tf')) };
    await (await resource({ bucket })).laptop(files, 'apply', '-auto-approve', '-var', 'release=hotfix');
    time.commit();
    const builds = await pipeline.settle();
    expect(outcomes(builds)).toEqual(['detect-drift failed']);
    expect(builds[0]!.log).toContain('fail_on_changes');
    expect(slack.puts).toHaveLength(1);
    expect(await deployed(bucket)).toBe('hotfix');
  },

  async 'reviewed-destroy.yml'({ pipeline, bucket }) {
    expect(outcomes(await pipeline.settle())).toEqual(['deploy']);
    await expect(pipeline.run('destroy')).rejects.toThrow('No versions satisfy');
    const plan = await pipeline.run('plan-destroy');
    expect(JSON.parse(plan.artifacts.read('plan/summary.json')).counts).toMatchObject({ add: 0, destroy: 2 });
    expect(await deployed(bucket)).toBe('v1');

    expect(outputs(await pipeline.run('destroy'))).toEqual({});
    expect(await bucket.list(stateKey)).toEqual([]);
    expect(await pipeline.settle()).toEqual([]);
  },
};

describe.for(readdirSync(examplesDir).filter((name) => /\.ya?ml$/.test(name)))('%s', (file) => {
  test('does what it says', async () => {
    if (!scenarios[file]) throw new Error(`examples/${file} has no scenario here.`);
    expect.hasAssertions();
    const bucket = await freshBucket();
    await scenarios[file]({ ...example(file, bucket), bucket });
  });

  test('is valid, without a warning', async () => {
    const command = join(repoRoot, 'bin/terraform-resource');
    const { stdout, log } = await run(command, ['validate', file], { cwd: examplesDir, env: toolEnv() });
    expect(stdout + log).not.toMatch(/warning|\.yml:\d/i);
  });
});

test("the README's pipeline deploys, and loads the outputs", async () => {
  const [, yaml] = /```yaml\n(.*?)```/s.exec(readFileSync(join(repoRoot, 'README.md'), 'utf8'))!;
  const bucket = await freshBucket();
  const { pipeline } = example(join(scratchDir('readme', { 'pipeline.yml': yaml! }), 'pipeline.yml'), bucket);
  const builds = await pipeline.settle();
  expect(outcomes(builds)).toEqual(['deploy']);
  expect(JSON.parse(builds[0]!.artifacts.read('staging/metadata.json')).url).toBe('https://staging.example.com');
});
