import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { validate } from '../../../src/cli/validate/validate.ts';
import { scratchDir } from '../../support/scratch.ts';

function check(text, typeNames = []) {
  const path = join(scratchDir('pipeline', { 'p.yml': text }), 'p.yml');
  const { lines, ok } = validate(path, typeNames);
  return { ok, lines: lines.map((line) => line.replace(path, 'p.yml')) };
}

const SOURCE = '{env_name: a, backend_type: s3, backend_config: {bucket: b, key: k}, terraform_source: repo}';
/** The resource `infra` is on line 3, and the first job on line 6. */
const pipeline = (jobs, source = SOURCE) => `resource_types: [{name: tf, source: {repository: acme/terraform-resource}}]
resources:
- {name: infra, type: tf, source: ${source}}
- {name: plans, type: tf, source: ${SOURCE}}
jobs:
${jobs}`;
const steps = (plan, source) => check(pipeline(`- {name: j, plan: [${plan}]}`, source));
const clean = { ok: true, lines: [expect.stringContaining('no errors')] };

describe('keys', () => {
  it.each([
    'STEP',
    '{do: [{try: STEP}]}',
    '{in_parallel: [STEP]}',
    '{in_parallel: {steps: [STEP]}}',
    '{aggregate: [STEP]}',
    '{task: t, on_failure: {task: u, ensure: STEP}}',
  ])('are checked in %s', (nesting) => {
    expect(steps(nesting.replace('STEP', '{put: x, resource: infra, params: {plan-only: yes}}'))).toEqual({
      ok: false,
      lines: ['p.yml:6: `params.plan-only` is not a known key. Did you mean `plan_only`?'],
    });
  });

  it("are reported once, on the anchor's line, also from a job's hook", () => {
    const jobs =
      '- name: j\n  plan:\n  - put: infra\n    params: &p\n      Parallelism: many\n  ensure: {put: infra, params: {<<: *p}}';
    expect(check(pipeline(jobs)).lines).toEqual(['p.yml:10: `params.parallelism` must be a whole number, 0 or more.']);
  });

  it.each([
    ['{put: infra, get_params: {output_module: a}}', /^p.yml:6: `get_params.output_module`/],
    ['{put: infra, get_params: {plan_only: true}}', /^p.yml:6: `get_params.plan_only` does not stop the put/],
    ['{put: infra, plan_only: true}', /^p.yml:6: `plan_only` belongs directly under/],
    ['{get: infra, params: {output_statefile: maybe}}', /^p.yml:6: `params.output_statefile` must be/],
  ])('are refused in %s', (step, message) => {
    expect(steps(step)).toEqual({ ok: false, lines: [expect.stringMatching(message)] });
  });

  it("of source are reported once, on the resource's line", () => {
    const { lines } = steps('{get: infra}, {put: infra}', SOURCE.replace('{', '{plan_only: true, engin: a, '));
    expect(lines).toEqual([
      expect.stringMatching(/^p.yml:3: `source.plan_only`/),
      expect.stringMatching(/^p.yml:3: warning: /),
    ]);
  });

  it.each([
    ['{put: infra, params: ((params)), get_params: {plan_only: true}}', '((source))'],
    ['{put: infra, params: {plan_only: ((p)), speculative: true, env_name: pr-((.:n)), targets: [((t))]}}', SOURCE],
    [
      '{put: infra, params: {lock_timeout: {{t}}, vars: ((v)), ((key)): 1}}',
      '{backend_type: s3, backend_config: ((c))}',
    ],
    ['{put: infra}', '{env_name: ((e)), storage: ((s)), terraform_source: "((d))/x"}'],
  ])('may be vars: %s', (step, source) => {
    expect(steps(step, source)).toEqual(clean);
  });

  it("may come from the type's defaults", () => {
    const text = pipeline('- {name: j, plan: [{put: infra}]}', '{env_name: a}');
    expect(check(text).ok).toBe(false);
    expect(check(text.replace('name: tf,', `name: tf, defaults: ${SOURCE},`))).toEqual(clean);
  });
});

it('says when no resource has the type, which a name can then give', () => {
  const text = pipeline('').replace('terraform-resource', 'other');
  expect(check(text)).toEqual({ ok: true, lines: [expect.stringContaining('found no resource')] });
  expect(check(text, ['typo']).ok).toBe(false);
  expect(check(text, ['tf'])).toEqual(clean);
});

it('gives the line of bad YAML', () => {
  expect(check('jobs:\n\t- a')).toEqual({ ok: false, lines: [expect.stringMatching(/^p.yml:2: .*tab/)] });
});

describe('the get cache', () => {
  const PLAN = 'put: infra, params: {plan_only: true}';
  const after = (plan, get = '', more = '') =>
    check(
      pipeline(
        `- {name: deploy, plan: [{${plan}}, {put: infra}]}\n- {name: next, plan: [{get: infra, passed: [deploy], ${get}}]}\n${more}`,
      ),
    );

  it('gets a warning with the line to add', () => {
    expect(after(PLAN)).toMatchObject({
      ok: true,
      lines: [expect.stringMatching(/^p.yml:7: warning: job `deploy`.*params: \{plan_only: false\}$/), ...clean.lines],
    });
    const both = '{output_statefile: true}';
    expect(after(`${PLAN}, get_params: ${both}`, `params: ${both}`).lines[0]).toMatch(/`params`: plan_only: false$/);
  });

  it('is followed through a job that passes the version on', () => {
    const { lines } = after(PLAN, 'params: {plan_only: false}', '- {name: last, plan: [{get: infra, passed: [next]}]}');
    expect(lines).toEqual([expect.stringMatching(/^p.yml:8: warning: /), ...clean.lines]);
  });

  it.each([
    [PLAN.replace('infra', 'plans'), ''],
    [PLAN, 'params: {plan_only: false}'],
    [`${PLAN}, no_get: true`, ''],
    ['put: infra', ''],
  ])('gets none with {%s} and {%s}', (plan, get) => {
    expect(after(plan, get)).toEqual(clean);
  });
});

describe('a key that is indented into a map of your own', () => {
  it.each([
    'vars: {plan_only: true}',
    'vars: {plan_run: "true"}',
    'env: {action: destroy}',
    'plan_only: true, vars: {speculative: yes}',
    'vars: {protect: [aws_db_instance.main]}',
    'vars: {targets: [module.vpc]}',
    'vars: {max_destroy: 0}',
  ])('gets one warning: %s', (params) => {
    const { lines } = steps(`{put: infra, params: {${params}}}`);
    expect(lines).toEqual([expect.stringMatching(/^p.yml:6: warning: `params.\w+.\w+` is inside/), ...clean.lines]);
  });

  it('gets one in source too', () => {
    expect(steps('{put: infra}', SOURCE.replace('{', '{vars: {plan_only: true}, ')).lines).toEqual([
      expect.stringMatching(/^p.yml:3: warning: `source.vars.plan_only` is inside/),
      ...clean.lines,
    ]);
  });

  it.each(['vars: {action: allow, targets: [10.0.0.1, app.example.com]}', 'plan_only: true, vars: {plan_only: true}'])(
    'is told from a variable: %s',
    (params) => expect(steps(`{put: infra, params: {${params}}}`)).toEqual(clean),
  );
});

describe("the image's tag", () => {
  const tagged = (image, source?) =>
    check(pipeline('- {name: j, plan: [{put: infra}]}', source).replace('acme/terraform-resource', image));

  it.each([
    'ljfranklin/terraform-resource, tag: 0.11.14',
    'ljfranklin/terraform-resource, tag: 0.10',
    '"mirror:5000/terraform-resource:0.11.7"',
    'acme/terraform-resource, tag: v0.11.15-oci',
  ])('may not pin a Terraform before 0.12: %s', (image) => {
    expect(tagged(image)).toEqual({ ok: false, lines: [expect.stringMatching(/^p.yml:1: .*pins Terraform 0\.1[01]/)] });
  });

  it('of the old resource leads to the key that keeps its version', () => {
    expect(tagged('ljfranklin/terraform-resource, tag: 0.12.31')).toEqual({
      ok: true,
      lines: [expect.stringMatching(/^p.yml:1: warning: .*`engine_version: 0.12.31`/), ...clean.lines],
    });
  });

  it.each(['ljfranklin/terraform-resource, tag: latest', 'acme/terraform-resource, tag: 1.0.0'])(
    'is no concern in %s',
    (image) => expect(tagged(image)).toEqual(clean),
  );
});

describe('a template', () => {
  const job = (params) =>
    pipeline(`- name: j\n  plan:\n  - put: infra\n    params:\n      ${params}\n`, '{env_name: a}');

  it.each([
    ['ytt', 10, 'terraform_source: #@ data.values.dir'],
    ['ytt', 10, '#@ for env in envs:'],
    ['Go, Helm', 10, '{{- include "params" . | nindent 6 }}'],
    ['Jinja', 10, '{% if plan %}\n      plan_only: true\n      {% endif %}'],
    ['ERB', 10, '<% if plan %>\n      plan_only: true\n      <% end %>'],
    ['spruce', 10, '<<: (( inject meta.params ))'],
    ['Go, Helm', 10, 'terraform_source: {{ .Values.dir }}'],
  ])('is named as the cause: %s', (name, line, params) => {
    expect(check(job(params))).toEqual({
      ok: false,
      lines: [expect.stringMatching(`^p.yml:${line}: this is an unrendered ${name}.*Render it`)],
    });
  });

  it.each(['"${ENV}"', '"{{ env }}"', '"<%= env %>"', '"(@= env @)"'])('is named for the value %s', (value) => {
    const { lines } = steps(`{put: infra, params: {env_name: ${value}}}`);
    expect(lines).toEqual([expect.stringMatching(/^p.yml:6: this is an unrendered/)]);
  });

  it('is named when it hides every resource, and gets a warning when it hides no key', () => {
    expect(check('#@ load("lib.yml", "all")\nresources: #@ all()\n')).toEqual({
      ok: false,
      lines: [expect.stringContaining('ytt')],
    });
    expect(check(`#@ load("@ytt:data", "data")\n${pipeline('')}`)).toEqual({
      ok: true,
      lines: [expect.stringMatching(/^p.yml:1: warning: .*ytt/), ...clean.lines],
    });
  });

  it("in a task's script, a comment or a value does not hide a wrong key", () => {
    const script = '  - task: t\n    params:\n      A: |\n        #@ load("a")\n\n        {{ .Id }}\n  # a: #@ b\n';
    const { lines } = check(pipeline(`- name: j\n  plan:\n${script}  - {put: infra, params: {plan-only: "\${A}"}}`));
    expect(lines).toEqual([expect.stringContaining('Did you mean `plan_only`?')]);
  });
});
