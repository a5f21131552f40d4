// Random puts and faults through the executables. MODEL_RUNS and MODEL_STEPS make the run longer.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { skewedClock } from '../../support/clock.ts';
import { main, shown } from '../../support/configurations.ts';
import { behindProxy, killAfter } from '../../support/faulty.ts';
import type { Seen } from '../../support/proxy.ts';
import { scratchDir } from '../../support/scratch.ts';
import { smallDisk } from '../../support/small-disk.ts';
import type { Reply } from '../../support/step.ts';

const step = fc.record({
  action: fc.constantFrom('apply', 'apply', 'plan and run', 'plan and run', 'preview', 'destroy', 'laptop'),
  fault: fc.constantFrom('none', 'kill', 'kill', 'outage', 'full disk'),
  /** The fault begins with this write of the put, counted from 0. */
  at: fc.nat(14),
  skew: fc.constantFrom(0, -300, 300),
});
const length = Number(process.env.MODEL_STEPS ?? 8);
const runs = fc.sample(fc.array(step, { minLength: length, maxLength: length }), {
  seed: 11,
  numRuns: Number(process.env.MODEL_RUNS ?? 2),
  unbiased: true,
});

/** An object is a file in `world`, named by its ID. */
const configuration = (world: string) =>
  main(`
  variable "v" { default = "none" }
  variable "fill" { default = "" }
  resource "terraform_data" "object" {
    input            = "${world}"
    triggers_replace = var.v
    provisioner "local-exec" {
      command = "touch ${world}/\${self.id}; [ -z '\${var.fill}' ] || cat /dev/zero > \${var.fill}/filler || true"
    }
    provisioner "local-exec" {
      when    = destroy
      command = "rm -f \${self.input}/\${self.id}"
    }
  }
  output "v" { value = terraform_data.object.triggers_replace }`);

const isWrite = ({ method }: Seen) => method !== 'GET' && method !== 'HEAD';

test.for(runs.map((steps, number) => ({ steps, number })))('run $number', { timeout: 3_600_000 }, async ({ steps }) => {
  const world = scratchDir('world');
  const files = configuration(world);
  const { r, proxy } = await behindProxy({ files, backendConfig: { max_retries: 1 } });
  let returned: Reply[] = [];
  const note = ({ reply }: { reply?: Reply }) => {
    if (reply?.version.action === 'destroy') returned = [];
    if (reply) returned.push(reply);
  };

  /** Makes the put with its fault. Gives its log, or nothing if it succeeded. */
  async function attempt(params, { fault, at, skew }: (typeof steps)[number]): Promise<string | undefined> {
    let count = 0;
    const isDue = (request: Seen) => isWrite(request) && count++ === at;
    const env = skewedClock(skew);
    if (fault === 'kill') {
      await killAfter(r, proxy, params, isDue, { env });
      proxy.rule = () => {};
      return '';
    }
    let until = 0;
    if (fault !== 'none')
      proxy.rule = (request) => (isDue(request) && (until = Date.now() + 3000), Date.now() < until && { status: 503 });
    const disk = fault === 'full disk' && !params.plan_run ? smallDisk() : undefined;
    const filling = disk ? { ...params, vars: { ...params.vars, fill: disk } } : params;
    const result = await r.startPut(filling, { env: { ...env, ...(disk && { TMPDIR: disk }) } }).done;
    proxy.rule = () => {};
    note(result);
    return result.code === 0 ? undefined : result.log;
  }

  /** Runs the job again. If that fails, its error must name the one step that mends it. */
  async function again(params, plan?: object): Promise<void> {
    const result = await r.startPut(params).done;
    if (result.code === 0) return note(result);
    const [, force_unlock] = /force_unlock: "(.+)"/.exec(result.log) ?? [];
    if (force_unlock && !params.force_unlock) return again({ ...params, force_unlock }, plan);
    if (!plan || !result.log.includes('Plan again')) expect.fail(result.log);
    await again(plan);
    await again({ plan_run: true });
  }

  /** A fault may have left the lock, which Terraform's error names. */
  async function fromLaptop(v: string): Promise<void> {
    const apply = () => r.laptop(files, 'apply', '-no-color', '-auto-approve', `-var=v=${v}`);
    await apply().catch(async ({ message }) => {
      const [, id] = /^ +ID: +(\S+)/m.exec(message) ?? expect.fail(message);
      await r.laptop(files, 'force-unlock', '-force', id);
      await apply();
    });
  }

  async function expectNothingLost(log = ''): Promise<void> {
    const [, copy = ''] = /cat (\S+) > errored/.exec(log) ?? [];
    const kept = existsSync(copy) ? JSON.stringify(JSON.parse(readFileSync(copy, 'utf8'))) : '';
    const state = await r.bucket.get(r.stateKey()).catch(() => '');
    expect(
      readdirSync(world).filter((id) => !(state + kept).includes(id)),
      log,
    ).toEqual([]);
  }

  for (const [number, each] of steps.entries()) {
    const vars = { v: `v${number}` };
    const plan = { plan_only: true, vars };
    const { action } = each;
    if (action === 'laptop') await fromLaptop(vars.v);
    else {
      if (action === 'plan and run') await again(plan);
      const params = {
        apply: { vars },
        'plan and run': { plan_run: true },
        preview: { ...plan, speculative: true },
        destroy: { action: 'destroy' },
      }[action];
      const log = await attempt(params, each);
      await expectNothingLost(log);
      if (log !== undefined) await again(params, action === 'plan and run' ? plan : undefined);
      const outputs = shown(returned.at(-1)!);
      if (action !== 'preview') expect(outputs.v, `step ${number}`).toBe(action === 'destroy' ? undefined : vars.v);
    }
    await expectNothingLost();
    for (const reply of returned.slice(number === steps.length - 1 ? 0 : -2)) {
      const { v } = (await r.get(reply.version)).json('metadata');
      // A saved plan leads to its apply.
      if (!reply.version.plan_only) expect(v, `step ${number}`).toBe(shown(reply).v);
    }
  }
});
