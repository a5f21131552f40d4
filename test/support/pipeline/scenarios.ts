// What this resource does inside Concourse, beyond the examples. test/live runs these on a real Concourse and records
// them, and test/unit/runner/recorded.test.ts replays the records on the runner.
import { expect } from 'vitest';
import { stringify } from 'yaml';
import { laptop } from '../laptop.ts';
import type { Bucket } from '../minio.ts';
import type { Keys } from './config.ts';
import type { BuildResult, Driver } from './driver.ts';
import type { FolderResource } from './resource-type.ts';

export interface World {
  ci: Driver;
  git: FolderResource;
  bucket: Bucket;
}
type Scenario = (world: World) => Promise<void>;

const typeFrom = (repository: string) => ({ name: 'terraform', type: 'registry-image', source: { repository } });
export const ourType = typeFrom('your-org/terraform-resource');
const oldType = typeFrom('ljfranklin/terraform-resource');

const release = (name: string) => ({
  'main.tf': `resource "terraform_data" "app" { input = "${name}" }
              output "release" { value = terraform_data.app.output }`,
});

/** The first apply creates one resource, then runs `command` for a second. A later apply gets through. */
const troubled = (command: string) => ({
  'main.tf': `
    resource "terraform_data" "first" {
      input = plantimestamp()
      lifecycle { ignore_changes = [input] }
    }
    resource "terraform_data" "second" {
      provisioner "local-exec" { command = terraform_data.first.output == plantimestamp() ? "${command}" : "true" }
    }
    output "release" { value = terraform_data.second.id == "" ? "" : "finished" }`,
});

const put = (params: Keys = {}, step: Keys = {}) => ({
  put: 'terraform',
  params: { terraform_source: 'repo', ...params },
  ...step,
});
const withRepo = (name: string, ...steps: object[]) => ({ name, plan: [{ get: 'repo' }, ...steps] });

/** A job that gets the resource and prints one of its files. */
function reader(name: string, get: Keys = {}, file = 'metadata') {
  const config = {
    platform: 'linux',
    image_resource: { type: 'registry-image', source: { repository: 'busybox' } },
    inputs: [{ name: 'terraform' }],
    run: { path: 'sh', args: ['-c', `echo file: $(cat terraform/${file})`] },
  };
  return {
    name,
    plan: [
      { get: 'terraform', ...get },
      { task: 'show', config },
    ],
  };
}

/** A job that plans, and one that applies that plan when it is started. */
const approval = (plan: Keys = {}, apply: Keys = {}, get: Keys = {}, step: Keys = {}) => [
  withRepo('plan', put({ plan_only: true, ...plan }, step)),
  {
    name: 'apply',
    plan: [
      { get: 'repo', passed: ['plan'] },
      { get: 'terraform', passed: ['plan'], ...get },
      put({ plan_run: true, ...apply }, step),
    ],
  },
];

interface Layout {
  source?: Keys;
  resource?: Keys;
  type?: Keys;
}

/** The resources `repo` and `terraform`, and `plans` if a job puts to it. */
function pipeline(bucket: Bucket, jobs: object[], { type = ourType, resource, ...layout }: Layout = {}): string {
  const source = { backend_type: 's3', backend_config: bucket.backendConfig(), env_name: 'staging', ...layout.source };
  const plans = { name: 'plans', type: 'terraform', source: { ...source, check_for: ['plan'] } };
  const uses = (text: string) => JSON.stringify([jobs, source]).includes(text);
  const config = {
    var_sources: uses('((id:') ? [{ name: 'id', type: 'idtoken', config: { audience: ['test'] } }] : [],
    resource_types: [type],
    resources: [
      { name: 'repo', type: 'git', source: { uri: 'unused' } },
      { name: 'terraform', type: 'terraform', source, ...resource },
      ...(uses('"put":"plans"') ? [plans] : []),
    ],
    jobs,
  };
  return stringify(config, { aliasDuplicateObjects: false });
}

async function ends(status: BuildResult['status'], building: Promise<BuildResult>): Promise<BuildResult> {
  const build = await building;
  expect(build.status, `${build.job}:\n${build.log}`).toBe(status);
  return build;
}
const succeeds = (building: Promise<BuildResult>) => ends('succeeded', building);

const fileIn = ({ log }: BuildResult) => JSON.parse(/^file: (.*?)\r?$/m.exec(log)![1]!);
const seenBy = async (ci: Driver, job: string) => fileIn(await succeeds(ci.run(job))).release;
const wasCached = ({ steps }: BuildResult) => steps[0]!.result === 'cached';
const results = ({ steps }: BuildResult) => steps.filter(({ kind }) => kind === 'put').map(({ result }) => result);

const stateOf = async (bucket: Bucket) => JSON.parse(await bucket.get('env:/staging/terraform.tfstate'));
const deployed = async (bucket: Bucket) => (await stateOf(bucket)).outputs.release?.value;
const firstId = async (bucket: Bucket) =>
  (await stateOf(bucket)).resources.find(({ name }: Keys) => name === 'first').instances[0].attributes.id;

/** Deploys two releases with a plan and an apply each. The next job sees each, with `passed:` and without. */
function planThenApply({ plan, get, cold }: { plan?: Keys; get?: Keys; cold?: boolean }): Scenario {
  return async ({ ci, git, bucket }) => {
    const deploy = withRepo('deploy', put({ plan_only: true }, plan), put({ plan_run: true }));
    await ci.set(pipeline(bucket, [deploy, reader('passed', { passed: ['deploy'], ...get }), reader('latest')]));
    for (const name of ['v1', 'v2']) {
      git.commit(release(name));
      await succeeds(ci.run('deploy'));
      if (cold) await ci.clearCache('terraform');
      expect(await seenBy(ci, 'passed')).toBe(name);
    }
    expect(await seenBy(ci, 'latest')).toBe('v2');
  };
}

const token = { env: { ID_TOKEN: '((id:token))' } };
const named = { env_name: 'staging' };

/** Each new token starts an empty history. */
function losesItsPlan(params: Keys, source: Keys): Scenario {
  return async ({ ci, git, bucket }) => {
    git.commit(release('v1'));
    await ci.set(pipeline(bucket, approval(params, params), { source }));
    await succeeds(ci.run('plan'));
    expect(await ci.versions('terraform')).toEqual([]);
    await ends('pending', ci.run('apply'));
  };
}

export const scenarios: Record<string, Scenario> = {
  async 'plan then apply, warm cache'({ ci, git, bucket }) {
    const deploy = withRepo('deploy', put({ plan_only: true }), put());
    await ci.set(pipeline(bucket, [deploy, reader('passed', { passed: ['deploy'] }), reader('latest')]));
    for (const [before, after] of [
      [undefined, 'v1'],
      ['v1', 'v1'],
      ['v1', 'v2'],
    ]) {
      git.commit(release(after!));
      const { log } = await succeeds(ci.run('deploy'));
      expect(log.includes('no_get'), 'the log names the remedies').toBe(before !== after);
      // Concourse may hand on either version, and may have collected the cache by now.
      const next = await succeeds(ci.run('passed'));
      expect(fileIn(next).release).toBe(next.inputs.terraform!.plan_only && wasCached(next) ? before : after);
    }
    expect(await seenBy(ci, 'latest')).toBe('v2');
  },
  'plan then apply, cold cache': planThenApply({ cold: true }),
  'plan then apply, plans on a second resource': planThenApply({ plan: { put: 'plans' } }),
  'plan then apply, plan_only false on the get': planThenApply({ get: { params: { plan_only: false } } }),
  'plan then apply, no_get on the plan': planThenApply({ plan: { no_get: true } }),

  async 'three puts in one job'({ ci, git, bucket }) {
    git.commit({ 'main.tf': 'variable "release" {}\noutput "release" { value = var.release }' });
    const names = ['v1', 'v2', 'v3'];
    await ci.set(
      pipeline(bucket, [
        withRepo('deploy', ...names.map((name) => put({ vars: { release: name } }))),
        reader('passed', { passed: ['deploy'] }),
        reader('afresh', { passed: ['deploy'], params: { plan_only: false } }),
        reader('latest'),
      ]),
    );
    await succeeds(ci.run('deploy'));
    const next = await succeeds(ci.run('passed'));
    const handedOn = (await ci.versions('terraform')).findIndex((v) => v.revision === next.inputs.terraform!.revision);
    expect(fileIn(next).release).toBe(wasCached(next) ? names[handedOn] : 'v3');
    expect(await seenBy(ci, 'afresh')).toBe('v3');
    expect(await seenBy(ci, 'latest')).toBe('v3');
  },

  async 'a plan triggers a job on its own resource'({ ci, git, bucket }) {
    git.commit(release('v1'));
    const jobs = [
      withRepo('elsewhere', put({ plan_only: true }, { put: 'plans' })),
      withRepo('here', put({ plan_only: true, speculative: true })),
      { name: 'watch', plan: [{ get: 'terraform', trigger: true }] },
    ];
    await ci.set(pipeline(bucket, jobs));
    await succeeds(ci.run('here'));
    expect(await ci.triggered()).toMatchObject([{ job: 'watch', inputs: { terraform: { plan_only: 'true' } } }]);
    await succeeds(ci.run('elsewhere'));
    expect(await ci.triggered()).toEqual([]);
  },

  async 'a pinned plan'({ ci, git, bucket }) {
    await ci.set(pipeline(bucket, approval({}, { plan_version_file: 'terraform/version.json' })));
    for (const name of ['v1', 'v2']) {
      git.commit(release(name));
      await succeeds(ci.run('plan'));
    }
    const [older, newer] = await ci.versions('terraform');
    await ci.pin('terraform', older);
    const refused = await ends('failed', ci.run('apply'));
    expect(refused.inputs).toEqual({ repo: { ref: '0' }, terraform: older });
    expect(refused.log).toMatch(/supersede|newer/);
    await ci.pin('terraform');
    await ci.pin('terraform', newer);
    await succeeds(ci.run('apply'));
    expect(await deployed(bucket)).toBe('v2');
  },

  async 'attempts after a failure in mid-apply'({ ci, git, bucket }) {
    git.commit(troubled('sleep 1; false'));
    await ci.set(pipeline(bucket, [withRepo('deploy', put({}, { attempts: 3 }))]));
    expect(results(await succeeds(ci.run('deploy')))).toEqual(['failed', 'succeeded']);
    expect(await deployed(bucket)).toBe('finished');
    expect(await ci.versions('terraform')).toHaveLength(1);
  },

  async 'a timeout in mid-apply'({ ci, git, bucket }) {
    git.commit(troubled('sleep 600'));
    await ci.set(pipeline(bucket, [withRepo('hasty', put({}, { timeout: '40s' })), withRepo('patient', put())]));
    expect((await ends('failed', ci.run('hasty'))).log).toContain('timeout exceeded');
    const created = await firstId(bucket);
    await ci.check('terraform');
    expect(await ci.versions('terraform')).toEqual([]);
    await succeeds(ci.run('patient'));
    expect([await firstId(bucket), await deployed(bucket)]).toEqual([created, 'finished']);
  },

  async 'an abort in mid-apply, and its rerun'({ ci, git, bucket }) {
    git.commit(troubled('sleep 600'));
    await ci.set(pipeline(bucket, [withRepo('deploy', put())]));
    expect(results(await ends('aborted', ci.run('deploy', 'Executing:')))).toEqual(['stopped']);
    const created = await firstId(bucket);
    expect(await bucket.list('env:/staging/terraform.tfstate.tflock')).toEqual([]);
    await succeeds(ci.rerun('deploy', 1));
    expect([await firstId(bucket), await deployed(bucket)]).toEqual([created, 'finished']);
  },

  async 'an apply from a laptop triggers a job'({ ci, git, bucket }) {
    git.commit(release('v1'));
    const state = { output_statefile: true };
    await ci.set(
      pipeline(bucket, [
        withRepo('deploy', put({}, { get_params: state })),
        reader('watch', { trigger: true }),
        reader('state', { passed: ['deploy'], params: state }, 'terraform.tfstate'),
      ]),
    );
    await succeeds(ci.run('deploy'));
    expect((await ci.triggered()).map(fileIn)).toEqual([{ release: 'v1' }]);
    const backendConfig = bucket.backendConfig();
    const workspace = { engine: 'terraform', backendType: 's3', backendConfig, name: 'staging' } as const;
    await laptop(workspace, release('hotfix'), ['apply', '-auto-approve']);
    expect((await ci.triggered()).map(fileIn)).toEqual([{ release: 'hotfix' }]);

    // `terraform.tfstate` is the state at the time when `in` ran.
    const next = await succeeds(ci.run('state'));
    expect(fileIn(next).outputs.release.value).toBe(wasCached(next) ? 'v1' : 'hotfix');
  },

  async 'a rerun of an older deploy'({ ci, git, bucket }) {
    const jobs = [withRepo('deploy', put()), reader('passed', { passed: ['deploy'] }), reader('latest')];
    await ci.set(pipeline(bucket, jobs));
    for (const name of ['v1', 'v2']) {
      git.commit(release(name));
      await succeeds(ci.run('deploy'));
    }
    await succeeds(ci.rerun('deploy', 1));
    expect([await deployed(bucket), await seenBy(ci, 'latest')]).toEqual(['v1', 'v1']);
    // A rerun keeps its build's place, so `passed:` still follows the newer build.
    expect(await seenBy(ci, 'passed')).toBe('v2');
  },

  async 'a rerun of an approval'({ ci, git, bucket }) {
    git.commit(release('v1'));
    await ci.set(pipeline(bucket, approval({}, { plan_version_file: 'terraform/version.json' })));
    await succeeds(ci.run('plan'));
    await succeeds(ci.run('apply'));
    git.commit(release('not approved'));
    await succeeds(ci.run('plan'));
    await ci.rerun('apply', 1);
    expect(await deployed(bucket)).toBe('v1');
  },

  async 'new credentials with an approval pending'({ ci, git, bucket }) {
    const rotate = (KEY: string) => ci.set(pipeline(bucket, approval(), { source: { env: { KEY } } }));
    git.commit(release('v1'));
    await rotate('first');
    await succeeds(ci.run('plan'));
    // With no apply yet, check lists nothing: a plan would be the newest version, and trigger whoever watches.
    await rotate('second');
    await ends('pending', ci.run('apply'));
    await succeeds(ci.run('plan'));
    await succeeds(ci.run('apply'));

    git.commit(release('v2'));
    await succeeds(ci.run('plan'));
    await rotate('third');
    await succeeds(ci.run('apply'));
    expect(await deployed(bucket)).toBe('v2');
  },

  'an ID token in source, with env_name there': losesItsPlan({}, token),
  'an ID token in source, with env_name in params': losesItsPlan(named, { ...token, env_name: undefined }),

  async 'an ID token in params'({ ci, git, bucket }) {
    git.commit(release('v1'));
    const params = { ...token, ...named };
    const jobs = [
      ...approval(params, params, { params: token }, { get_params: token }),
      reader('watch', { passed: ['apply'], trigger: true, params: token }),
    ];
    await ci.set(pipeline(bucket, jobs, { source: { env_name: undefined }, resource: { check_every: 'never' } }));
    await succeeds(ci.run('plan'));
    await succeeds(ci.run('apply'));
    expect((await ci.triggered()).map(fileIn)).toEqual([{ release: 'v1' }]);
    expect(await ci.versions('terraform')).toHaveLength(2);
  },

  async 'from the old resource, approved at once'(world) {
    await switchWithPendingPlan(world);
    await approve(world);
  },

  async 'from the old resource, checked first'(world) {
    const { ci } = world;
    await switchWithPendingPlan(world);
    await ci.check('terraform');
    expect(await seenBy(ci, 'passed')).toBe('v1');
    await approve(world);
  },
};

/** The old resource applies v1 and plans v2. Then only the type's image changes. */
async function switchWithPendingPlan({ ci, git, bucket }: World): Promise<void> {
  const jobs = [...approval(), withRepo('deploy', put()), reader('passed', { passed: ['deploy'] })];
  git.commit(release('v1'));
  await ci.set(pipeline(bucket, jobs, { type: oldType }));
  await succeeds(ci.run('deploy'));
  git.commit(release('v2'));
  await succeeds(ci.run('plan'));
  await ci.set(pipeline(bucket, jobs));
}

async function approve({ ci, bucket }: World): Promise<void> {
  await succeeds(ci.run('apply'));
  expect(await deployed(bucket)).toBe('v2');
}
