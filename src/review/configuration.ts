import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join, posix, resolve } from 'node:path';
import { type Body, call, type Expression, literal, type Member } from '../formats/hcl-expression.ts';
import type { ParseHcl } from '../formats/hcl-syntax.ts';
import { isObject, type Json, leaves } from '../formats/json.ts';
import { tokens } from './address.ts';
import { child, keysOf } from './attributes.ts';
import type { BlockConfig, ModuleConfig } from './plan.ts';

/** The configuration as init has left it. */
export interface Sources {
  dir: string;
  /** By the names of the calls that lead to it: `` for the root, `vpc.flow_log`. One that cannot be read is absent. */
  modules: Map<string, Module>;
  /** The version of each provider, by its full name. */
  providers: Record<string, string>;
}

export interface Module {
  /**
   * By what an expression calls it: `aws_vpc.this`, `data.a.b`, `module.vpc`, `var.cidr`, `provider.aws.alias`. The
   * local values are the arguments of `local`, and the outputs those of `output`.
   */
  blocks: Map<string, Block>;
  /** Its `path.module`. Absent if only the plan JSON tells of it, which lacks local values and dynamic blocks. */
  dir?: string;
  /** For a module that init downloaded: its source and version. */
  origin?: string;
}

export interface Place {
  /** Relative to the root module. */
  file?: string;
  line?: number;
}

/** Nested blocks of one type are one argument, a call of `blocks`. What `lifecycle` holds is among the arguments. */
export interface Block extends Place {
  arguments: Map<string, Place & { value: Expression }>;
}

// Tree-sitter takes about a second and over 100 MB for each megabyte of one string.
const LARGEST_FILE = 1024 * 1024;
const PREFIXES = new Map([
  ['resource', []],
  ['data', ['data']],
  ['module', ['module']],
  ['variable', ['var']],
  ['provider', ['provider']],
]);
const LABELS = new Map([
  ...[...PREFIXES.keys(), 'output'].map((type) => [type, 1] as const),
  ['resource', 2],
  ['data', 2],
]);

export async function readSources(dir: string, engine: 'terraform' | 'opentofu'): Promise<Sources> {
  const parse = await (await import('../formats/hcl-syntax.ts')).loadHclParser();
  const textOf = (file: string): string => (existsSync(join(dir, file)) ? readFileSync(join(dir, file), 'utf8') : '');
  const manifest = JSON.parse(textOf('.terraform/modules/modules.json') || '{}') as {
    Modules?: { Key: string; Source: string; Version?: string; Dir: string }[];
  };

  // Each call of a module has its own copy, so files are parsed once for each content.
  const bodies = new Map<string, Body | undefined>();
  const bodyOf = (file: string): Body | undefined => {
    const path = resolve(dir, file);
    if (statSync(path).size > LARGEST_FILE) return undefined;
    const text = readFileSync(path, 'utf8');
    if (!bodies.has(text)) bodies.set(text, file.endsWith('.json') ? jsonBody(text, parse) : hclBody(text, parse));
    return bodies.get(text);
  };

  const modules = new Map<string, Module>();
  for (const { Key, Source, Version, Dir } of [{ Key: '', Source: '', Dir: '.' }, ...(manifest.Modules ?? [])]) {
    if (modules.has(Key) || !existsSync(resolve(dir, Dir))) continue;
    const blocks = new Map<string, Block>();
    const whole = filesOf(resolve(dir, Dir), engine).every((name) => {
      const file = posix.join(Dir, name);
      const body = bodyOf(file);
      for (const block of body?.blocks ?? []) declare(blocks, block, file);
      return body;
    });
    const isLocal = Key === '' || /^\.\.?[/\\]/.test(Source);
    if (whole) modules.set(Key, { blocks, dir: Dir, origin: isLocal ? undefined : originOf(Source, Version) });
  }

  const locked = parse(textOf('.terraform.lock.hcl')).blocks.map(({ labels, body }): [string, string] => {
    const version = body.attributes.find(({ name }) => name === 'version')?.value;
    return [labels.join(), version?.kind === 'literal' ? String(version.value) : ''];
  });
  return { dir, modules, providers: Object.fromEntries(locked) };
}

/** In the order in which the engine merges them. */
function filesOf(dir: string, engine: 'terraform' | 'opentofu'): string[] {
  const pattern = engine === 'opentofu' ? /^[^.].*\.(tf|tofu)(\.json)?$/ : /^[^.].*\.tf(\.json)?$/;
  const names = readdirSync(dir).filter(
    (name) => pattern.test(name) && statSync(join(dir, name), { throwIfNoEntry: false })?.isFile(),
  );
  const isShadowed = (name: string): boolean =>
    /\.tf(\.json)?$/.test(name) && names.includes(name.replace(/\.tf(?=(\.json)?$)/, '.tofu'));
  const rank = (name: string): number => Number(/(^|_)override\.\w+(\.json)?$/.test(name));
  return names
    .filter((name) => !isShadowed(name))
    .sort()
    .sort((a, b) => rank(a) - rank(b));
}

/** A source may hold credentials, before its host or in its query. */
function originOf(source: string, version: string | undefined): string {
  const [address = '', query = ''] = source.replace(/\/\/[^/@]*@/, '//').split('?');
  return [address, version ?? new URLSearchParams(query).get('ref')].filter(Boolean).join(' ');
}

/** Adds a top-level block. One that is there already is overridden, argument by argument. */
function declare(blocks: Map<string, Block>, { type, labels, body, line }: Body['blocks'][number], file: string): void {
  const members = membersOf(body);
  const valueOf = (name: string): Expression | undefined => members.get(name)?.value;
  const add = (name: string, added: Iterable<[string, Omit<Member, 'key'>]>): void => {
    const block = blocks.get(name) ?? { file, line, arguments: new Map() };
    for (const [key, member] of added) block.arguments.set(key, { file, line: member.line, value: member.value });
    blocks.set(name, block);
  };
  const [prefix, output] = [PREFIXES.get(type), members.get('value')];
  if (type === 'locals') add('local', members);
  if (type === 'output' && output) add('output', [[labels.join(), output]]);
  if (!prefix) return;
  const alias = type === 'provider' ? valueOf('alias') : undefined;
  const lifecycle = body.blocks
    .filter((inner) => inner.type === 'lifecycle')
    .flatMap((one) => [...membersOf(one.body)]);
  const unused = type === 'variable' ? ['description', 'validation'] : ['lifecycle'];
  add(
    [...prefix, ...labels, ...(alias?.kind === 'literal' ? [alias.value] : [])].join('.'),
    [...members, ...lifecycle].filter(([name]) => !unused.includes(name)),
  );
}

function membersOf({ attributes, blocks }: Body): Map<string, Member> {
  const members = new Map<string, Member>(
    attributes.map(({ name, value, line }) => [name, { key: literal(name), value, line }]),
  );
  for (const { type, labels, body, line } of blocks) {
    const name = type === 'dynamic' ? labels.join() : type;
    const member = members.get(name) ?? { key: literal(name), value: call('blocks'), line };
    if (member.value.kind === 'call') member.value.args.push(type === 'dynamic' ? loopOf(name, body) : objectOf(body));
    members.set(name, member);
  }
  return members;
}

function objectOf(body: Body | undefined): Expression {
  return { kind: 'object', members: body ? [...membersOf(body).values()] : [] };
}

function loopOf(name: string, { attributes, blocks }: Body): Expression {
  const [collection = literal(null), iterator] = ['for_each', 'iterator'].map(
    (wanted) => attributes.find((attribute) => attribute.name === wanted)?.value,
  );
  const own = iterator?.kind === 'name' ? iterator.name : name;
  return {
    kind: 'for',
    keyName: `${own}.key`,
    valueName: `${own}.value`,
    collection,
    value: objectOf(blocks[0]?.body),
  };
}

function hclBody(text: string, parse: ParseHcl): Body | undefined {
  const file = parse(text);
  return file.whole ? file : undefined;
}

/** Only a provider's schema tells a nested block from a map in JSON, so each argument is traced as a whole. */
function jsonBody(text: string, parse: ParseHcl): Body {
  const membersIn = (value: Json): [string, Json][] =>
    [value].flat().flatMap((item) => (isObject(item) ? Object.entries(item).filter(([key]) => key !== '//') : []));
  const parsed = (source: string): Expression => parse(`x = ${source}`).attributes[0]?.value ?? literal(null);
  const stringsIn = (value: Json): string[] => leaves(value).filter((leaf) => /[$%]\{/.test(leaf));
  const expressionOf = (name: string, value: Json): Expression => {
    if (['depends_on', 'replace_triggered_by'].includes(name)) return parsed(`[${leaves(value).join()}]`);
    const templates = stringsIn(value).map((leaf) => parsed(`<<END_OF_JSON\n${leaf}\nEND_OF_JSON`));
    const isPlain = templates.length === 0 && (typeof value !== 'object' || value === null);
    return isPlain ? literal(value) : call('json', literal(JSON.stringify(value)), ...templates);
  };
  const blocksIn = (type: string, labels: string[], value: Json): Body['blocks'] => {
    if (labels.length < (LABELS.get(type) ?? 0)) {
      return membersIn(value).flatMap(([label, inner]) => blocksIn(type, [...labels, label], inner));
    }
    return [value].flat().map((item) => {
      const members = membersIn(item).flatMap(([name, inner]): [string, Json][] =>
        type !== 'locals' && (name === 'lifecycle' || name === 'dynamic') ? membersIn(inner) : [[name, inner]],
      );
      const attributes = members.map(([name, inner]) => ({ name, value: expressionOf(name, inner) }));
      return { type, labels, body: { attributes, blocks: [] } };
    });
  };
  const root = JSON.parse(text.replace(/^\ufeff/, '')) as Json;
  return { attributes: [], blocks: membersIn(root).flatMap(([type, value]) => blocksIn(type, [], value)) };
}

/** A module as the plan JSON tells of it: each argument only by what it refers to. */
export function moduleInPlan({ resources = [], module_calls = {}, outputs = {} }: ModuleConfig): Module {
  const blockOf = (members: [string, Json | undefined][]): Block => ({
    arguments: new Map(
      members.flatMap(([name, json]) => (json ? [[name, { value: call('plan', ...referencesIn(json)) }]] : [])),
    ),
  });
  const declared = ({ expressions = {}, count_expression, for_each_expression, depends_on }: BlockConfig): Block =>
    blockOf([
      ...Object.entries(expressions),
      ['count', count_expression],
      ['for_each', for_each_expression],
      ['depends_on', depends_on?.map((target) => ({ references: [target] }))],
    ]);
  return {
    blocks: new Map([
      ...resources.map((resource): [string, Block] => [resource.address, declared(resource)]),
      ...Object.entries(module_calls).map(([name, config]): [string, Block] => [`module.${name}`, declared(config)]),
      ['output', blockOf(Object.entries(outputs).map(([name, { expression }]) => [name, expression]))],
    ]),
  };
}

function referencesIn(json: Json | undefined): Expression[] {
  if (child(json, 'constant_value') !== undefined) return [];
  const own = child(json, 'references');
  if (!Array.isArray(own) || own.some(isObject)) return keysOf(json).flatMap((key) => referencesIn(child(json, key)));
  // The engine follows `a.b.c` with `a.b`, which the expression does not use as a whole.
  return leaves(own)
    .filter((text, at, texts) => ![`${text}.`, `${text}[`].some((start) => texts[at - 1]?.startsWith(start)))
    .map((text) => {
      const [name = '', ...keys] = tokens(text).map((token) => token.replace(/^\["?|"?\]$/g, ''));
      return keys.reduce<Expression>((of, key) => ({ kind: 'index', of, key: literal(key) }), { kind: 'name', name });
    });
}
