import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import pMap from 'p-map';
import { describe, expect, onTestFinished, test } from 'vitest';
import { app, slow, WAITING } from '../support/configurations.ts';
import { startPostgres } from '../support/postgres.ts';
import { startProcess } from '../support/process.ts';
import { startProxy } from '../support/proxy.ts';
import { resource, type Resource } from '../support/resource.ts';
import { repoRoot, scratchDir, writeFiles } from '../support/scratch.ts';
import { toolEnv } from '../support/tools.ts';

function command(request: object, ...args: string[]) {
  const input = JSON.stringify(request);
  return startProcess(join(repoRoot, 'bin/terraform-resource'), args, { env: toolEnv(), input }).done;
}

async function listed({ source }: Pick<Resource, 'source'>, ...args: string[]) {
  const { code, stdout, log } = await command({ source }, 'list', '--json', ...args);
  expect(code, log).toBe(0);
  return JSON.parse(stdout);
}
const names = async (r: Resource, ...args: string[]) => (await listed(r, ...args)).map(({ name }) => name);
const cells = (table: string) => table.split('\n').flatMap((line) => (line ? [line.split(/ {2,}/)] : []));

const indexKey = (r: Resource, name: string) => `concourse-history/${r.stateKey(name)}/index.json`;

/** As if all that an environment's history holds had happened some days earlier. */
async function age(r: Resource, name: string, days: number) {
  const earlier = (time: string) => new Date(Date.parse(time) - days * 86_400_000).toISOString();
  const index = await r.bucket.get(indexKey(r, name));
  await r.bucket.put(indexKey(r, name), index.replaceAll(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, earlier));
}

/** A state as something else would write it. */
const state = (outputs: object = { a: { value: 'a', type: 'string' } }) =>
  JSON.stringify({ version: 4, terraform_version: '1.5.7', serial: 2, lineage: 'other', outputs, resources: [] });

describe('list', () => {
  test('shows what lives, and leaves out what is destroyed or holds an old plan', async () => {
    const r = await resource({ files: app, env: { BUILD_CREATED_BY: 'an-operator' } });
    const applied = (await r.put({ env_name: 'pr-10' })).reply.version;
    const plan = (await r.put({ env_name: 'pr-9', plan_only: true })).reply.version;
    for (const env_name of ['default', 'pr-gone']) {
      await r.put({ env_name });
      await r.put({ env_name, action: 'destroy' });
    }
    await r.bucket.put(r.stateKey('old'), state());
    await r.bucket.put(r.stateKey('old-plan'), state({ plan_content: { value: btoa('PK'), type: 'string' } }));
    await r.bucket.put(r.stateKey('floor-plan'), state());
    await r.bucket.put('env:/of-another-stack/other.tfstate', state());

    expect(await listed(r)).toMatchObject([
      { name: 'floor-plan', last_apply: { outside: true, time: expect.stringMatching(/^20/) }, pending_plan: null },
      { name: 'old', pending_plan: { revision: null }, idle_seconds: null },
      { name: 'pr-9', resources: 0, last_apply: null, pending_plan: { revision: plan.revision } },
      { name: 'pr-10', resources: 1, last_apply: { revision: applied.revision, created_by: 'an-operator' } },
    ]);
    const { stdout } = await command({ source: { ...r.source, env_name: undefined } }, 'list', '--match', 'pr-*');
    const idle = expect.stringMatching(/^\d+[sm]$/);
    expect(cells(stdout)).toEqual([
      ['NAME', 'LAST APPLY', 'BY', 'RESOURCES', 'IDLE', 'PENDING PLAN'],
      ['pr-9', '-', '-', '0', idle, expect.stringContaining(`${plan.revision}: 1 to add`)],
      ['pr-10', expect.stringMatching(/^20.*Z$/), 'an-operator', '1', idle, '-'],
    ]);
    expect(await names(r, '--match', 'pr-?', '--match', 'o*')).toEqual(['old', 'pr-9']);
    expect(await names(r, '--match', 'pr.*')).toEqual([]);
    expect(await names(r, '--idle', '0s')).not.toContain('old');
  });

  test('counts every kind of use against --idle', async () => {
    const r = await resource({ files: app });
    await r.put();
    await age(r, 'staging', 8);
    expect(await names(r, '--idle', '1w23h')).toEqual(['staging']);
    expect(await names(r, '--idle', '1w25h')).toEqual([]);

    const uses = {
      'an apply that changes nothing': () => r.put(),
      'a preview': () => r.put({ plan_only: true, speculative: true }),
      'a plan': () => r.put({ plan_only: true }),
      'a failed apply': () => r.put({ vars: { fail: true } }, { fails: true }),
      'an apply from a laptop': () => r.laptop(app, 'apply', '-auto-approve', '-var=v=laptop'),
    };
    for (const [use, make] of Object.entries(uses)) {
      await age(r, 'staging', 8);
      expect(await names(r, '--idle', '7d'), `before ${use}`).toEqual(['staging']);
      await make();
      expect(await names(r, '--idle', '7d'), `after ${use}`).toEqual([]);
    }
  });

  test('never takes a running put for idle', async () => {
    const r = await resource({ files: slow });
    const put = r.startPut();
    await put.waitForLog(WAITING);
    expect(await listed(r)).toMatchObject([{ name: 'staging', running: true }]);
    expect(await names(r, '--idle', '0s')).toEqual([]);
    expect(cells((await command({ source: r.source }, 'history')).stdout).at(-1)![1]).toBe('running');
    writeFiles(put.dir, { 'src/go': '' });
    await put.done;
    expect(await names(r, '--idle', '0s')).toEqual(['staging']);
  });

  test('names what it cannot read, lists the rest, and fails', async () => {
    const r = await resource();
    for (const name of ['bad-index', 'good']) await r.bucket.put(r.stateKey(name), state());
    await r.bucket.put(indexKey(r, 'bad-index'), '{');
    await r.bucket.put(r.stateKey('bad-state'), 'not a state');
    const { code, stdout, log } = await command({ source: r.source }, 'list', '--idle', '0s', '--json');
    expect([code, JSON.parse(stdout).map(({ name }) => name)]).toEqual([1, ['good']]);
    expect(log).toContain('bad-index cannot be read');
    expect(log).toContain('bad-state cannot be read');
  });

  test('pages through more than a thousand, a few at a time, and gives up in an outage', async () => {
    let [open, most] = [0, 0];
    const proxy = await startProxy(undefined, async ({ path }) => {
      if (!path.endsWith('index.json')) return;
      most = Math.max(most, ++open);
      await new Promise(setImmediate);
      open--;
    });
    onTestFinished(() => proxy.stop());
    const r = await resource({ proxy });
    const all = Array.from({ length: 1010 }, (_, number) => `pr-${number}`);
    await pMap(all, (name) => r.bucket.put(r.stateKey(name), state()), { concurrency: 8 });
    expect(await names(r)).toEqual(all);
    expect(most).toBeLessThanOrEqual(8);

    let refused = 0;
    proxy.rule = ({ path }) => path.endsWith('index.json') && !!++refused && { status: 403, code: 'AccessDenied' };
    expect(await command({ source: r.source }, 'list', '--json')).toMatchObject({ code: 1, stdout: '' });
    expect(refused).toBeLessThan(100);
  });

  test('on pg, hides the side workspaces, and does not guess the age of a state that something else wrote', async () => {
    const postgres = await startPostgres();
    onTestFinished(postgres.stop);
    const r = await resource({
      files: app,
      source: { backend_type: 'pg', backend_config: { conn_str: postgres.url } },
    });
    await r.put();
    await r.laptopIn('by-hand', app, 'apply', '-auto-approve');
    expect(await listed(r)).toMatchObject([
      { name: 'by-hand', resources: 1, idle_seconds: null },
      { name: 'staging', resources: 1, last_apply: { outside: false } },
    ]);
    const { stdout, log } = await command({ source: r.source }, 'list', '--idle', '0s');
    expect(cells(stdout).map(([name]) => name)).toEqual(['NAME', 'staging']);
    expect(log).toContain('by-hand is left out');
  });

  test.each([
    ...['', '7', '7 days', '1mo', '1M', '-1d', '7d ', '1e3s'].map((text) => [[`--idle=${text}`], 'is not a duration']),
    [['--idle', '7d', '--idle', '1s'], 'once'],
    [['--idle'], 'argument missing'],
    [['--idel', '7d'], 'Unknown option'],
    [['--match='], 'can match no name'],
    [['--match', '^pr-'], 'can match no name'],
    [['--match', 'pr-1', 'pr-2'], 'does not take "pr-2"'],
  ])('refuses %j', async (args, message) => {
    const refusal = { code: 1, stdout: '', log: expect.stringContaining(message as string) };
    expect(await command({}, 'list', ...args)).toMatchObject(refusal);
  });
});

test('history shows who applied which plan of which commit, also after a destroy', async () => {
  const dir = scratchDir('inputs', app);
  const git = (line: string) => execFileSync('git', line.split(' '), { cwd: join(dir, 'src'), encoding: 'utf8' });
  for (const line of ['init -q', 'add .', '-c user.name=test -c user.email=test@example.com commit -qm app']) git(line);
  const commit = git('rev-parse HEAD').trim();
  const r = await resource({ env: { BUILD_CREATED_BY: 'an-operator' } });
  expect((await command({ source: r.source }, 'history', '--json')).stdout).toBe('[]\n');

  const plan = (await r.put({ plan_only: true }, { dir, build: 7 })).reply.version;
  const apply = (await r.put({ plan_run: true }, { dir, build: 8 })).reply.version;
  await r.put({ action: 'destroy' }, { dir });

  const url = expect.stringMatching(/^https:\/\/ci.example.com\/.*builds\/8$/);
  expect(JSON.parse((await command({ source: r.source }, 'history', '--json')).stdout)).toMatchObject([
    { revision: plan.revision, kind: 'plan', commit, plan: null },
    { revision: apply.revision, kind: 'apply', commit, plan: plan.revision, created_by: 'an-operator', build_url: url },
    { kind: 'destroy', changed: true },
  ]);
  const [titles, , row] = cells((await command({ source: r.source }, 'history')).stdout);
  expect(titles!.slice(5)).toEqual(['BY', 'COMMIT', 'PLAN', 'URL']);
  expect(row!.slice(5)).toEqual(['an-operator', commit.slice(0, 12), plan.revision, url]);
});
