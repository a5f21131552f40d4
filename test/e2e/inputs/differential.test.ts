import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { commitModule, foreignProvider, type Job, withBareEngine, withResource } from '../../support/differential.ts';
import { scratchDir } from '../../support/scratch.ts';

// For a longer run: DIFFERENTIAL_RUNS=200 DIFFERENTIAL_SEED=2 npx vitest run differential
const numRuns = Number(process.env.DIFFERENTIAL_RUNS ?? 30);
const seed = Number(process.env.DIFFERENTIAL_SEED ?? 1);

const WAYS = ['default', 'env', 'terraform.tfvars', 'x.auto.tfvars.json', 'vars', 'a.yml', 'b.tfvars', 'c.tfvars.json'];

/** How a `.tfvars` is saved. Bare engines refuse UTF-16, so there they get the clean file. */
const saves = {
  plain: (text) => text,
  crlf: (text) => text.replaceAll('\n', '\r\n'),
  bom: (text) => `\ufeff${text}`,
  latin1: (text) => Buffer.concat([Buffer.from('# caf\xe9\n', 'latin1'), Buffer.from(text)]),
  utf16: (text) => Buffer.from(`\ufeff${text}`, 'utf16le'),
};

/** Each variable's declaration, and its value when it is given in a certain way. */
const variables = {
  text: ['type = string', (way) => `é "${way}"\nsecond line\n`],
  names: ['type = set(string)', (way) => [way, '012']],
  shape: ['type = map(object({ n = number, on = bool }))', (way) => ({ [way]: { n: way.length + 0.1, on: true } })],
  loose: ['', (way) => way],
};

const one = (...values) => fc.constantFrom(...values);
const choices = fc.record({
  engine: one(
    'terraform',
    'opentofu',
    'terraform-1.5.7',
    'terraform',
    'opentofu',
    'terraform-1.5.7',
    'terraform-0.13',
    'terraform-0.12',
  ),
  ways: fc.record(
    Object.fromEntries(Object.keys(variables).map((name) => [name, fc.subarray(WAYS, { minLength: 1 })])),
  ),
  save: one(...Object.keys(saves)),
  override: one('none', 'root', 'module'),
  module: one('below', 'beside', 'linked', 'absolute', 'git', 'variable'),
  imports: one('none', 'root', 'foreign', 'aliased', 'twice'),
  ephemeral: fc.boolean(),
  saved: fc.boolean(),
  fault: one(...Array(12).fill('none'), 'unset', 'mistyped'),
});

function jobFor({ engine, ways, save, override, module, imports, ephemeral, saved, fault }): Job {
  const isOld = engine.startsWith('terraform-0');
  const isNew = engine === 'terraform' || engine === 'opentofu';
  const given = Object.fromEntries(WAYS.map((way) => [way, {}]));
  const holder = (value) =>
    isOld
      ? `resource "null_resource" "a" {\n  triggers = { v = jsonencode(${value}) }\n}\n`
      : `resource "terraform_data" "a" {\n  input = ${value}\n}\n`;
  let root = holder(`[${Object.keys(variables).map((name) => `var.${name}`)}]`);
  for (const [name, [type, value]] of Object.entries(variables)) {
    for (const way of ways[name]) given[way][name] = value(way);
    const fallback = name in given.default ? `default = ${JSON.stringify(given.default[name])}` : '';
    root += `variable "${name}" {\n${type}\n${fallback}\n}\noutput "${name}" { value = var.${name} }\n`;
  }
  if (fault === 'unset') root += 'variable "unset" {}\n';
  if (fault === 'mistyped') given['c.tfvars.json'].shape = 'text';
  const planRun = {};
  if (ephemeral && isNew) {
    root += `variable "token" {\n  ephemeral = true\n  default = "unset"\n}
      resource "terraform_data" "user" {
        provisioner "local-exec" { command = "test \${var.token} = the-token" }
      }\n`;
    given.vars.token = 'the-token';
    planRun.vars = { token: 'the-token' };
  }

  let child = `variable "v" {}\n${holder('var.v')}output "o" { value = "child" }\n`;
  const ids = {};
  const foreign = (name) =>
    `terraform {\n  required_providers {\n    ${name} = { source = "${foreignProvider()}" }\n  }\n}\n`;
  // Before 1.5, a saved plan cannot import. That is a listed difference.
  const kind =
    engine === 'terraform-0.12' || (isOld && saved) ? 'none' : isOld && imports === 'twice' ? 'root' : imports;
  const address = kind === 'foreign' ? 'module.m.random_id.r' : 'random_id.r';
  if (kind !== 'none') ids[address] = 'p-9hUg';
  if (kind === 'foreign') child += `${foreign('random')}resource "random_id" "r" { byte_length = 4 }\n`;
  if (kind === 'aliased')
    root += `${foreign('dice')}resource "random_id" "r" {\n  provider = dice\n  byte_length = 4\n}\n`;
  if (kind === 'root' || kind === 'twice') root += 'resource "random_id" "r" { byte_length = 4 }\n';
  if (kind === 'twice') root += 'import {\n  to = random_id.r\n  id = "p-9hUg"\n}\n';

  const childDir = module === 'below' ? 'src/m' : 'm';
  const sources = {
    below: () => '"./m"',
    beside: () => '"../m"',
    linked: () => '"./link"',
    absolute: () => `"${scratchDir('module', { 'main.tf': child })}"`,
    git: () => `"${commitModule({ 'main.tf': child }).source}"`,
    variable: () => (isNew ? 'var.from' : '"../m"'),
  };
  root += `module "m" {\n  source = ${sources[module]()}\n  v = var.text\n}\noutput "child" { value = module.m.o }\n`;
  if (module === 'variable' && isNew) {
    root += `variable "from" {\n  type = string\n  ${engine === 'terraform' ? 'const = true' : ''}\n}\n`;
    given.vars.from = '../m';
  }

  const hcl = (values) =>
    Object.entries(values)
      .map(([name, value]) => `${name} = ${name === 'text' ? `<<EOT\n${value}EOT` : JSON.stringify(value)}\n`)
      .join('');
  const env = Object.fromEntries(
    Object.entries(given.env).map(([name, value]) => [
      `TF_VAR_${name}`,
      typeof value === 'string' ? value : JSON.stringify(value),
    ]),
  );
  const forBare = saves[save === 'utf16' ? 'plain' : save];
  const overriding = `output "${override === 'root' ? 'loose' : 'o'}" { value = "overridden" }\n`;
  return {
    engine,
    files: {
      'src/main.tf': forBare(root),
      [`${childDir}/main.tf`]: child,
      'src/terraform.tfvars': forBare(hcl(given['terraform.tfvars'])),
      'src/x.auto.tfvars.json': JSON.stringify(given['x.auto.tfvars.json']),
      'a.yml': saves[save === 'latin1' ? 'plain' : save](stringify(given['a.yml'])),
      'b.tfvars': saves[save](hcl(given['b.tfvars'])),
      'c.tfvars.json': JSON.stringify(given['c.tfvars.json']),
      'imports.yml': stringify(ids),
      'ci/x_override.tf': overriding,
    },
    links: module === 'linked' ? { 'src/link': '../m' } : {},
    params: {
      env,
      vars: given.vars,
      var_files: ['a.yml', 'b.tfvars', 'c.tfvars.json'],
      import_files: ['imports.yml'],
      ...(override === 'root' && { override_files: ['ci/x_override.tf'] }),
      ...(override === 'module' && { module_override_files: [{ src: 'ci/x_override.tf', dst: childDir }] }),
    },
    planRun: saved ? planRun : undefined,
    bare: {
      env,
      imports: ids,
      flags: ['vars.json', 'a.json', 'b.tfvars', 'c.tfvars.json'].map((name) => `-var-file=../${name}`),
      files: {
        'vars.json': JSON.stringify(given.vars),
        'a.json': JSON.stringify(given['a.yml']),
        'b.tfvars': forBare(hcl(given['b.tfvars'])),
        ...(override !== 'none' && { [`${override === 'root' ? 'src' : childDir}/x_override.tf`]: overriding }),
      },
    },
  };
}

const cases = fc.sample(choices, { seed, numRuns, unbiased: true });
const title = ({ ways, ...rest }) =>
  Object.entries(rest)
    .map(([name, value]) => `${name}=${value}`)
    .join(' ');

test.each(cases.map((choice, n) => [n, title(choice), choice]))('%i: %s', async (_, __, choice) => {
  const job = jobFor(choice);
  const bare = await withBareEngine(job);
  // Two failures prove nothing unless the job was meant to fail.
  expect(bare.result === 'failed', bare.log).toBe(choice.fault !== 'none');
  const ours = await withResource(job);
  expect(ours.result, ours.log).toEqual(bare.result);
});
