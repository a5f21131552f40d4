import { describe, expect, test } from 'vitest';
import { app } from '../../support/configurations.ts';
import { resource } from '../../support/resource.ts';
import { startStep, type StepResult } from '../../support/step.ts';

function expectOneMessage({ code, stdout, log }: StepResult<unknown>, message: RegExp) {
  expect([code, stdout]).toEqual([1, '']);
  expect(log.match(/error:/gi)).toHaveLength(1);
  expect(log).not.toMatch(/^\s+at /m);
  expect(log).toMatch(message);
}

describe.each(['check', 'in', 'out'] as const)('%s', (step) => {
  test.each([
    ['', /not valid JSON/],
    ['{"source": {"secret_key": "hunter2-hunter2" oops', /^(?!.*hunter2).*not valid JSON at character/s],
    ['[]', /not a JSON object/],
    ['{"source": {"env_name": "a"}, "version": {"env_name": "a"}}', /backend_type/],
  ])('refuses the request %j', async (request, message) => {
    expectOneMessage(await startStep(step, request).done, message);
  });
});

test('a wrong bucket fails each step, and is named', async () => {
  const r = await resource({ files: app, backendConfig: { bucket: 'no-such-bucket' } });
  const fails = { fails: true };
  expectOneMessage(await r.check(undefined, fails), /no-such-bucket/);
  expectOneMessage(await r.get({ env_name: 'staging', serial: '1' }, {}, fails), /no-such-bucket/);
  expectOneMessage(await r.put({}, fails), /backend_config\.bucket/);
});

test.each([
  [{ terraform_source: 'gone' }, /terraform_source: gone does not exist[^]*inputs:/],
  [{ terraform_source: '.' }, /holds no \.tf file/],
  [{ var_files: ['gone.yml'] }, /var_files: gone\.yml does not exist[^]*inputs:/],
  [{ import_files: ['src'] }, /import_files: src is a directory/],
  [{ override_files: ['gone.tf'] }, /override_files: gone\.tf/],
  [{ module_override_files: [{ src: 'src/main.tf', dst: 'gone' }] }, /module_override_files\.dst: gone/],
  [{ env_name_file: 'gone' }, /env_name_file: gone/],
  [{ plugin_dir: 'gone' }, /plugin_dir: gone/],
  [{ plan_run: true, plan_version_file: 'src/main.tf' }, /is not a version/],
  [{ private_key: 'not a key' }, /private_key is not an SSH private key/],
  [{ env_name: '../prod' }, /env_name/],
  [{ 'plan-only': true }, /plan_only/],
  [{ planOnly: true }, /plan_only/],
  [{ plan_onyl: true }, /plan_only/],
  [{ run_plan: true }, /plan_run/],
  [{ action: 'destory' }, /action/],
  [{ action: 'Destroy' }, /Did you mean `destroy`/],
  [{ plan_only: true, plan_run: true }, /plan_only[^]*plan_run|plan_run[^]*plan_only/],
])('a put with %j is refused, and nothing changes', async (params, message) => {
  const r = await resource({ files: app });
  expectOneMessage(await r.put(params, { fails: true }), message);
  expect(await r.bucket.list()).toEqual([]);
});

test('keys are taken as people type them, and strict refuses unknown ones', async () => {
  const r = await resource({ files: app });
  const plan = await r.put({ Plan_Only: 'true', parallelism: '5', action: '', var_files: null, colour: 'blue' });
  expect(plan.reply.version.plan_only).toBe('true');
  expect(plan.log).toMatch(/Warning:.*colour/);
  expectOneMessage(await r.put({ colour: 'blue' }, { source: { strict: true }, fails: true }), /colour/);
  expectOneMessage(await r.put({}, { source: { plan_only: true }, fails: true }), /plan_only/);
});
