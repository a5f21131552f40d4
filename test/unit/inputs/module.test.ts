import { execFileSync } from 'node:child_process';
import { expect, it } from 'vitest';
import { blockAddress, filesOf, readDeclarations } from '../../../src/inputs/declarations.ts';
import { readImports } from '../../../src/inputs/imports.ts';
import { commitOf, readName } from '../../../src/inputs/inputs.ts';
import { scratchDir } from '../../support/scratch.ts';
import { inputFiles } from './files.ts';

const declared = (files, readsTofu = true) => readDeclarations(filesOf(scratchDir('module', files)), readsTofu);

it('reads declarations from every kind of file, overrides last', () => {
  const { variables, encrypted, unreadable } = declared({
    'a_override.tf': 'variable "a" { sensitive = true }',
    'main.tf': 'variable "a" {\n  type = list(string)\n  sensitive = false\n}\n# terraform { encryption {} }',
    'b.tofu.json': '{"variable": [{"b": {"ephemeral": true, "type": "bool"}}], "variable": {"e#1": {"const": "true"}}}',
    'latin.tf': Buffer.from('# caf\xe9\r\nlocals { n = 1e3 }\r\nvariable "f" { sensitive = true }\r\n', 'latin1'),
    'broken.tf': 'x: 1\nvariable c {}\nvariable "d" {',
    'broken.tf.json': '{',
    '.hidden.tf': 'variable "hidden" {}',
    'child.tf/main.tf': 'variable "child" {}',
  });
  expect(Object.fromEntries(variables)).toEqual({
    a: { sensitive: true, type: 'list(string)' },
    b: { ephemeral: true, type: 'bool' },
    c: {},
    d: {},
    'e#1': { const: true },
    f: { sensitive: true },
  });
  expect(encrypted).toBe(false);
  expect(unreadable).toEqual(['broken.tf', 'broken.tf.json']);
});

it('reads the one of two twins that the engine reads', () => {
  const files = { 'v.tf': 'variable "a" { sensitive = true }', 'v.tofu': 'variable "b" {}' };
  expect([...declared(files, false).variables.keys()]).toEqual(['a']);
  expect([...declared(files, true).variables.keys()]).toEqual(['b']);
});

it.each([{ 'a.tofu': 'terraform {\n  encryption {\n  }\n}' }, { 'a.tf.json': '{"terraform": [{"encryption": {}}]}' }])(
  'sees encryption in %j',
  (files) => expect(declared(files).encrypted).toBe(true),
);

it.each(['module.a["x.]"].b.c[each.value["k"]]', 'module.a.b.c', '${module.a[0].b.c}'])(
  'finds the block of %s',
  (to) => {
    expect(blockAddress(to)).toBe('module.a.b.c');
  },
);

it('finds the commit of a branch, a packed branch, a detached head and a worktree, but none above the inputs', () => {
  const root = scratchDir('inputs', { 'repo/infra/main.tf': '' });
  const git = (...args) =>
    execFileSync('git', ['-C', `${root}/repo`, '-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args], {
      encoding: 'utf8',
      stdio: 'pipe',
      env: { PATH: process.env.PATH },
    }).trim();
  git('init');
  expect(commitOf(`${root}/repo/infra`, root)).toBeUndefined();
  git('commit', '--allow-empty', '-m', 'one');
  const commit = git('rev-parse', 'HEAD');
  for (const step of [['status'], ['pack-refs', '--all'], ['checkout', '--detach'], ['worktree', 'add', '../tree']]) {
    git(...step);
    expect(commitOf(`${root}/repo/infra`, root)).toBe(commit);
  }
  expect(commitOf(`${root}/tree`, root)).toBe(commit);
  expect(commitOf(`${root}/repo/infra`, `${root}/repo/infra`)).toBeUndefined();
});

it('reads import IDs as written, a later file winning', () => {
  const files = { 'a.yml': 'a.b: 1\nmodule.m["x y"].a.b[0]: 012345678901', 'b.json': '{"a.b": 1.10}', 'c.yml': '' };
  expect([...readImports(inputFiles(files))]).toEqual([
    ['a.b', '1.10'],
    ['module.m["x y"].a.b[0]', '012345678901'],
  ]);
});

it.each(['a', '-x.y', 'module.a', 'data.a.b', 'a.b.c', 'a.b[x]', 'a.b["${x}"]', 'a.b["\\"]', 'a.b\n}', 'a.b[0] '])(
  'refuses the address %j',
  (address) => {
    const files = inputFiles({ 'i.yml': `a.b: 1\n${JSON.stringify(address)}: id` });
    expect(() => readImports(files)).toThrow(/^i.yml, line 2: the key is not a resource's address/);
  },
);

it.each(['', '""', '[a]'])('refuses the ID %j', (id) => {
  expect(() => readImports(inputFiles({ 'i.yml': `a.b: ${id}` }))).toThrow(/line 1: the address needs an ID/);
});

it('reads a name among comments, and refuses anything else', () => {
  const name = (text) => readName(inputFiles({ f: text })[0].path, 'f');
  expect(name('\ufeff# from the last task\r\n\r\n my env # here\r\n')).toBe('my-env');
  expect(() => name('\n')).toThrow(/f is empty/);
  expect(() => name('a\nb')).toThrow(/f, line 2: /);
  expect(() => name('\n../a')).toThrow(/f, line 2: the name has `\/`/);
});
