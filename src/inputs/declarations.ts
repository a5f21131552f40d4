import { readFileSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { Failure } from '../failure.ts';
import { type HclBody, literals, outline, stringOf, tokens } from '../formats/hcl.ts';
import { isObject, type Json, leaves, parseJson } from '../formats/json.ts';
import { readBytes } from '../formats/text.ts';
import { warn } from '../log/log.ts';
import type { Plan } from '../review/plan.ts';
import { kindOf, namesIn, onDisk, type Override, realPath } from './place.ts';

/** What the `variable` blocks of one name say. An override file changes only the arguments that it has. */
export interface Declaration {
  sensitive?: boolean;
  ephemeral?: boolean;
  const?: boolean;
  type?: string;
  /** The strings and numbers in the default. */
  defaultLeaves?: string[];
  /** Without a type, this is the sign that `yes` means `true`. */
  defaultsToBool?: boolean;
}

export interface Declarations {
  variables: Map<string, Declaration>;
  /** The module has a `terraform { encryption { } }` block. */
  encrypted: boolean;
  /** The strings of each entry in `required_providers`, by its local name. */
  providers: Map<string, string[]>;
  /** The `import` blocks. `id` is absent unless it is plain text. */
  imports: { to: string; id: string | undefined }[];
  /** The files that we could not read whole. Any variable may be sensitive in them. */
  unreadable: string[];
}

/** A module that `init` has installed or found. The root module's key is empty, a nested one's is like `vpc.subnets`. */
export interface Module {
  key: string;
  dir: string;
}

/** A block of HCL or of JSON, as far as it matters here. */
interface Block {
  type: string;
  labels: string[];
  /** `text` is the expression in HCL, and a string's content in JSON. */
  attributes: Map<string, { text: string; string: string | undefined; leaves: () => string[] }>;
  blocks: Block[];
}

const MODULE_FILE = /^[^.].*\.(tf|tofu)(\.json)?$/s;
const OVERRIDE_FILE = /(^|_)override\.(tf|tofu)(\.json)?$/;
const TOFU_FILE = /\.tofu(\.json)?$/;

/** For either engine. */
export function isConfiguration(name: string): boolean {
  return MODULE_FILE.test(name);
}

/** The files of a directory as they will be once the overrides are in it: each name, with where its content lies. */
export function filesOf(dir: string, overrides: Override[] = []): Map<string, string> {
  const own = namesIn(dir).map((name) => ({ from: join(dir, name), to: join(dir, name) }));
  const files = [...own, ...overrides.filter(({ to }) => dirname(to) === dir)]
    .filter(({ from }) => kindOf(from) !== 'directory')
    .map(({ from, to }): [string, string] => [basename(to), from]);
  return new Map(files.sort(([a], [b]) => Buffer.compare(Buffer.from(a), Buffer.from(b))));
}

/** The names that an engine reads, in its order. For OpenTofu, `a.tofu` stands in place of `a.tf`. */
function configurationNames(files: Map<string, string>, readsTofu: boolean): string[] {
  const isRead = (name: string): boolean =>
    TOFU_FILE.test(name) ? readsTofu : !readsTofu || !files.has(name.replace(/\.tf(\.json)?$/, '.tofu$1'));
  const names = [...files.keys()].filter((name) => isConfiguration(name) && isRead(name));
  return [...names.filter((name) => !OVERRIDE_FILE.test(name)), ...names.filter((name) => OVERRIDE_FILE.test(name))];
}

/** The engine takes a directory without a file of its own for a configuration, and plans to delete everything. */
export function requireConfiguration(dir: string, written: string, readsTofu: boolean, remedy: string): void {
  const files = filesOf(dir);
  if (configurationNames(files, readsTofu).length > 0) return;
  const problem = [...files.keys()].some(isConfiguration)
    ? `holds only .tofu files, which this engine does not read: it would delete every resource. ${remedy}`
    : 'holds no .tf file. Name the directory of the root module.';
  throw new Failure(`terraform_source: ${written} ${problem}`);
}

/** What the root module declares. A fault in a file is left to the engine, which reports it better. */
export function readDeclarations(files: Map<string, string>, readsTofu: boolean): Declarations {
  const found: Declarations = {
    variables: new Map(),
    encrypted: false,
    providers: new Map(),
    imports: [],
    unreadable: [],
  };
  for (const name of configurationNames(files, readsTofu)) {
    const { blocks, whole } = readBlocks(files.get(name) ?? name, name);
    if (!whole) found.unreadable.push(name);
    for (const {
      type,
      labels: [label = ''],
      attributes,
      blocks: inner,
    } of blocks) {
      if (type === 'variable') found.variables.set(label, { ...found.variables.get(label), ...variableOf(attributes) });
      if (type === 'import') {
        found.imports.push({ to: attributes.get('to')?.text ?? '', id: attributes.get('id')?.string });
      }
      for (const setting of type === 'terraform' ? inner : []) {
        if (setting.type === 'encryption') found.encrypted = true;
        if (setting.type !== 'required_providers') continue;
        for (const [local, { leaves }] of setting.attributes) found.providers.set(local, leaves());
      }
    }
  }
  return found;
}

function variableOf(attributes: Block['attributes']): Declaration {
  const declaration: Declaration = {};
  for (const [name, { text, string, leaves }] of attributes) {
    if (name === 'sensitive' || name === 'ephemeral' || name === 'const') {
      declaration[name] = (string ?? text) !== 'false';
    }
    if (name === 'type') declaration.type = text;
    if (name === 'default') {
      declaration.defaultLeaves = leaves();
      declaration.defaultsToBool = string === undefined && (text === 'true' || text === 'false');
    }
  }
  return declaration;
}

/** After `init`. Each directory is the real one, however the module's source spells it or links to it. */
export function modulesOf(dir: string): Module[] {
  const manifest = join(dir, '.terraform', 'modules', 'modules.json');
  const { Modules = [] } = (kindOf(manifest) ? JSON.parse(readFileSync(onDisk(manifest), 'utf8')) : {}) as {
    Modules?: { Key: string; Dir: string }[];
  };
  const called = Modules.filter(({ Key, Dir }) => Key !== '' && kindOf(resolve(dir, Dir)));
  return [{ key: '', dir }, ...called.map(({ Key, Dir }) => ({ key: Key, dir: realPath(resolve(dir, Dir)) }))];
}

/** The block that an address belongs to: `module.a["x"].b.c[each.key]` gives `module.a.b.c`. */
export function blockAddress(address: string): string {
  let depth = 0;
  const outsideKeys = [...tokens(address)].filter(({ kind, text }) => {
    if (text === '[') depth += 1;
    if (text === ']') depth -= 1;
    return depth === 0 && kind === 'word';
  });
  return outsideKeys.map(({ text }) => text).join('.');
}

export interface PlanGuard {
  key: string;
  objection(plan: Plan): string | undefined;
}

/**
 * For an engine that does not read `.tofu` files: warns of each that has no `.tf` twin, and gives a guard for what
 * they declare, which the engine takes to be no longer wanted.
 */
export function guardTofuFiles(dir: string, remedy: string): PlanGuard[] {
  const unread = modulesOf(dir).flatMap((module) => {
    const files = filesOf(module.dir);
    const prefix = module.key.split('.').flatMap((name) => (name ? ['module', name] : []));
    return [...files]
      .filter(([name]) => isConfiguration(name) && TOFU_FILE.test(name) && !files.has(name.replace(TOFU_FILE, '.tf$1')))
      .map(([name, path]) => ({
        file: relative(dir, path),
        addresses: addressesIn(path, name).map((address) => [...prefix, ...address, ''].join('.')),
      }));
  });
  if (unread.length === 0) return [];
  warn(`This engine does not read ${[...new Set(unread.map(({ file }) => file))].join(', ')}. ${remedy}`);

  const objection = ({ resource_changes = [] }: Plan): string | undefined => {
    const lines = resource_changes.flatMap(({ address, mode, change }) => {
      if (mode !== 'managed' || !change.actions.includes('delete')) return [];
      const block = `${blockAddress(address)}.`;
      const { file } = unread.find(({ addresses }) => addresses.some((start) => block.startsWith(start))) ?? {};
      return file === undefined ? [] : [`  ${address} (${file})`];
    });
    if (lines.length === 0) return undefined;
    return (
      'the plan would delete what is declared in a file that this engine does not read, so it was neither saved nor ' +
      `applied:\n${lines.slice(0, 20).join('\n')}\n${remedy}`
    );
  };
  return unread.some(({ addresses }) => addresses.length > 0) ? [{ key: 'engine', objection }] : [];
}

/** The resources and module calls that a file speaks for. One that cannot be read may speak for the whole module. */
function addressesIn(path: string, name: string): string[][] {
  const { blocks, whole } = readBlocks(path, name);
  if (!whole) return [[]];
  return blocks.flatMap(({ type, labels, attributes }) => {
    if (type === 'resource') return [labels];
    if (type === 'module') return [[type, ...labels]];
    return type === 'moved' || type === 'removed' ? [[blockAddress(attributes.get('from')?.text ?? '')]] : [];
  });
}

function readBlocks(path: string, name: string): { blocks: Block[]; whole: boolean } {
  try {
    // The engine allows any bytes in a comment.
    const text = new TextDecoder().decode(readBytes(onDisk(path), name));
    if (name.endsWith('.json')) return { blocks: jsonBlocks(parseJson(withUniqueKeys(text))), whole: true };
    const body = outline(text);
    return { blocks: hclBlocks(body), whole: body.fault === undefined };
  } catch {
    return { blocks: [], whole: false };
  }
}

function hclBlocks({ blocks }: HclBody): Block[] {
  return blocks.map(({ type, labels, body }) => ({
    type,
    labels,
    attributes: new Map(
      body.attributes.map(({ name, raw }) => [name, { text: raw, string: stringOf(raw), leaves: () => literals(raw) }]),
    ),
    blocks: hclBlocks(body),
  }));
}

const LABEL_COUNTS = new Map([
  ['resource', 2],
  ['variable', 1],
  ['module', 1],
]);

function jsonBlocks(parent: Json): Block[] {
  const blocksOf = (type: string, labels: string[], value: Json): Block[] => {
    if (labels.length < (LABEL_COUNTS.get(type) ?? 0)) {
      return members(value).flatMap(([label, inner]) => blocksOf(type, [...labels, label], inner));
    }
    return [value].flat().map((body) => ({
      type,
      labels,
      attributes: new Map(members(body).map(([name, item]) => [name, jsonAttribute(item)])),
      blocks: type === 'terraform' ? jsonBlocks(body) : [],
    }));
  };
  return members(parent).flatMap(([type, value]) => blocksOf(type, [], value));
}

function jsonAttribute(value: Json): { text: string; string: string | undefined; leaves: () => string[] } {
  const text = typeof value === 'string' || typeof value === 'boolean' ? String(value) : '';
  return {
    text,
    string: typeof value === 'string' && !/[$%]\{/.test(value) ? value : undefined,
    leaves: () => leaves(value),
  };
}

/** In Terraform's JSON, a list of objects may stand wherever one object does. */
function members(value: Json): [string, Json][] {
  const entries = [value].flat().flatMap((item) => (isObject(item) ? Object.entries(item) : []));
  return entries.map(([key, item]) => [key.slice(0, key.lastIndexOf('#')), item]);
}

/** Terraform's JSON may repeat a key, one for each block. So each gets its offset as a suffix, which `members` drops. */
function withUniqueKeys(json: string): string {
  return json.replace(
    /("[^"\\]*(?:\\.[^"\\]*)*)"(\s*:)?/g,
    (whole, start: string, colon: string | undefined, at: number) => (colon ? `${start}#${at}":` : whole),
  );
}
