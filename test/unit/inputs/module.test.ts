import { expect, it } from 'vitest';
import { readDeclarations } from '../../../src/inputs/declarations.ts';
import { readImports } from '../../../src/inputs/imports.ts';
import { readName } from '../../../src/inputs/name-file.ts';
import { scratchDir } from '../../support/scratch.ts';
import { inputFiles } from './files.ts';

it('reads declarations from every kind of file, overrides last', () => {
  const { variables, encrypted } = readDeclarations(
    scratchDir('module', {
      'a_override.tf': 'variable "a" { sensitive = true }',
      'main.tf': 'variable "a" {\n  type = list(string)\n  sensitive = false\n}\n# terraform { encryption {} }',
      'b.tofu.json': '{"variable": [{"b": {"ephemeral": true, "type": "bool"}}]}',
      'broken.tf': 'x: 1\nvariable c {}\nvariable "d" {',
      'broken.tf.json': '{',
      '.hidden.tf': 'variable "hidden" {}',
      'child/main.tf': 'variable "child" {}',
    }),
  );
  expect(Object.fromEntries(variables)).toEqual({
    a: { sensitive: true, ephemeral: false, type: 'list(string)' },
    b: { sensitive: false, ephemeral: true, type: 'bool' },
    c: { sensitive: false, ephemeral: false },
    d: { sensitive: false, ephemeral: false },
  });
  expect(encrypted).toBe(false);
});

it.each([{ 'a.tofu': 'terraform {\n  encryption {\n  }\n}' }, { 'a.tf.json': '{"terraform": [{"encryption": {}}]}' }])(
  'sees encryption in %j',
  (files) => expect(readDeclarations(scratchDir('module', files)).encrypted).toBe(true),
);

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
