import { createHash, randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { type Expression, operands } from '../../formats/hcl-expression.ts';
import { type Json, leaves, toJson } from '../../formats/json.ts';
import type { Block, Module } from '../configuration.ts';
import type { Secrecy } from '../sensitive.ts';
import { pathPattern, WILDCARD } from './evaluate.ts';
import { fileInput, piecesOf, readsFile } from './inputs.ts';
import { ensure, type Scope, type Site } from './scope.ts';

/** What an apply keeps, so that the next plan can tell what was edited. It holds no expression and no file. */
export interface Snapshot {
  format: 1;
  /** Goes into every digest, and is handed down from one apply to the next. */
  salt: string;
  /** The root module's variables, except the ephemeral ones. */
  variables: Record<string, { value: Json } | { digest: string }>;
  /** `content` is a key of `contents`: many calls may share one module. */
  modules: Record<string, { content: string; origin?: string }>;
  contents: Record<string, Record<string, BlockDigest>>;
  files: Record<string, string>;
  providers: Record<string, string>;
}

export interface BlockDigest {
  /** Within its module. */
  file?: string;
  line?: number;
  arguments: Record<string, Digest>;
}

/** Of an expression, or of each of its pieces. */
export type Digest = string | { [key: string]: Digest };

const LARGEST_VARIABLE = 64 * 1024;
const LARGEST_FILE = 16 * 1024 * 1024;
/** Where a path is known only in part, its folder is digested, unless it has more entries than this. */
const MOST_FILES = 2000;
/** Arguments by which common data sources name what they read. */
const FILE_ARGUMENTS = new Map([
  ['filename', ''],
  ['source_file', ''],
  ['source_dir', `/${WILDCARD}`],
]);

export function isSnapshot(stored: unknown): stored is Snapshot {
  return (stored as Partial<Snapshot> | null | undefined)?.format === 1;
}

export function takeSnapshot(root: Scope, secrecy: Secrecy, salt = randomBytes(16).toString('base64url')): Snapshot {
  const digest = (content: string | Buffer): string =>
    createHash('sha256').update(salt).update(content).digest('base64url').slice(0, 12);
  const digests = new Map<Expression, Digest>();
  const digestOf = (expression: Expression): Digest =>
    ensure(digests, expression, () => {
      const pieces = piecesOf(expression);
      if (pieces) return Object.fromEntries([...pieces].map(([key, { value }]) => [key, digestOf(value)]));
      return digest(JSON.stringify(expression, (key, value: unknown) => (key === 'line' ? undefined : value)));
    });
  const blockDigest = ([name, block]: [string, Block]): [string, BlockDigest] => {
    const kept = name.startsWith('var.') && isSet(block, 'ephemeral') ? [] : [...block.arguments];
    const place = name.startsWith('var.') ? {} : { file: block.file?.split('/').at(-1), line: block.line };
    return [name, { ...place, arguments: Object.fromEntries(kept.map(([key, { value }]) => [key, digestOf(value)])) }];
  };

  const contents: Snapshot['contents'] = {};
  const modules = [...(root.sources?.modules ?? [])].map(([key, { blocks, origin }]) => {
    const content = Object.fromEntries([...blocks].map(blockDigest));
    const id = digest(JSON.stringify(content));
    contents[id] = content;
    return [key, { content: id, ...(origin !== undefined && { origin: secrecy.mask(origin) }) }] as const;
  });
  return {
    format: 1,
    salt,
    variables: variablesOf(root, secrecy, digest),
    modules: Object.fromEntries(modules),
    contents,
    files: Object.fromEntries(filesRead(root).flatMap(([name, path]) => digested(name, path, digest))),
    providers: root.sources?.providers ?? {},
  };
}

function isSet(block: Block | undefined, flag: string): boolean {
  const value = block?.arguments.get(flag)?.value;
  return value !== undefined && !(value.kind === 'literal' && String(value.value) === 'false');
}

/** A variable whose declaration could not be read may be ephemeral, and is left out. */
function variablesOf(root: Scope, secrecy: Secrecy, digest: (text: string) => string): Snapshot['variables'] {
  const kept = Object.entries(root.plan.variables ?? {}).flatMap(([name, { value = null }]) => {
    const block = root.module.blocks.get(`var.${name}`);
    if (!block || isSet(block, 'ephemeral')) return [];
    const text = toJson(value);
    const isHidden =
      !secrecy.isMarked ||
      isSet(block, 'sensitive') ||
      root.config.variables?.[name]?.sensitive === true ||
      text.length > LARGEST_VARIABLE ||
      secrecy.mask(text) !== text ||
      leaves(value).some((leaf) => secrecy.secrets.has(leaf));
    return [[name, isHidden ? { digest: digest(`${name}=${text}`) } : { value }] as const];
  });
  return Object.fromEntries(kept);
}

/** What a data source reads by its arguments, as patterns. */
export function filesOfData(site: Site): string[] {
  return [...FILE_ARGUMENTS].flatMap(([name, suffix]) => {
    const argument = site.name.startsWith('data.') ? site.scope.argument(site.name, name) : undefined;
    return argument ? [pathPattern(argument.value, site) + suffix] : [];
  });
}

/** A pattern as a path from the root module, and a test for the names that it stands for. */
export function filePattern(dir: string, pattern: string): { name: string; matches: (file: string) => boolean } {
  // Paths with a null byte are only computed here, never opened.
  const name = pattern.startsWith(WILDCARD) ? '' : relative(dir, resolve(dir, pattern));
  const [start = '', ...rest] = name.split(WILDCARD);
  const end = rest.at(-1);
  return {
    name,
    matches: (file) => (end === undefined ? file === name : file.startsWith(start) && file.endsWith(end)),
  };
}

/** Each file that an expression may read: its name from the root module, and its path. */
function filesRead(root: Scope): [string, string][] {
  const dir = root.sources?.dir;
  if (dir === undefined) return [];
  const patterns = new Set<string>();
  const callsByModule = new Map<Module, [string, Expression[]][]>();
  const callsIn = (expression: Expression): Expression[] => [
    ...(readsFile(expression) ? [expression] : []),
    ...operands(expression).flatMap(callsIn),
  ];
  const visit = (scope: Scope): void => {
    const blocks = ensure(callsByModule, scope.module, () =>
      [...scope.module.blocks]
        .map(([name, block]): [string, Expression[]] => [
          name,
          [...block.arguments.values()].flatMap(({ value }) => callsIn(value)),
        ])
        .filter(([name, calls]) => calls.length > 0 || /^(module|data)\./.test(name)),
    );
    for (const [name, calls] of blocks) {
      const inner = name.startsWith('module.') ? scope.modulesAt(name) : [];
      const instances = [
        ...(scope.resources.get(name)?.values() ?? []),
        ...inner.flatMap(({ caller }) => caller ?? []),
      ];
      for (const site of instances.length > 0 ? instances : [{ scope, name }]) {
        for (const call of calls) patterns.add(fileInput(call, site)?.pattern ?? WILDCARD);
        for (const pattern of filesOfData(site)) patterns.add(pattern);
      }
      inner.forEach(visit);
    }
  };
  visit(root);

  const listings = new Map<string, string[]>();
  const names = [...patterns].flatMap((pattern) => {
    const { name, matches } = filePattern(dir, pattern);
    if (!name.includes(WILDCARD)) return name ? [name] : [];
    const folder = name.slice(0, name.lastIndexOf('/', name.indexOf(WILDCARD)) + 1);
    return ensure(listings, folder, () => filesBelow(dir, folder)).filter(matches);
  });
  return [...new Set(names)].sort().map((name) => [name, resolve(dir, name)]);
}

function filesBelow(dir: string, top: string): string[] {
  const [folders, files] = [[top], [] as string[]];
  for (const folder of folders) {
    for (const entry of ifReadable(() => readdirSync(resolve(dir, folder), { withFileTypes: true })) ?? []) {
      if (/^\.(terraform|git$)|\.(tf|tofu|tfvars|tfstate)(\.json|\.backup)?$/.test(entry.name)) continue;
      (entry.isDirectory() ? folders : files).push(join(folder, entry.name));
    }
    if (folders.length + files.length > MOST_FILES) return [];
  }
  return files;
}

function digested(name: string, path: string, digest: (content: Buffer) => string): [string, string][] {
  const content = ifReadable(() => {
    const facts = statSync(path);
    return facts.isFile() && facts.size <= LARGEST_FILE ? readFileSync(path) : undefined;
  });
  return content ? [[name, digest(content)]] : [];
}

/** A branch that is not taken may name a file that is missing or forbidden. */
function ifReadable<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
