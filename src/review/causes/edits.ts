import { posix } from 'node:path';
import type { Expression } from '../../formats/hcl-expression.ts';
import { isObject, type Json, leaves } from '../../formats/json.ts';
import { within, withoutKeys } from '../address.ts';
import { changesAt, EXISTS, type Path } from '../attributes.ts';
import type { Place } from '../configuration.ts';
import type { Secrecy } from '../sensitive.ts';
import type { Cause, Value } from '../summary.ts';
import { differences } from '../values.ts';
import { textOf, WILDCARD } from './evaluate.ts';
import { piecesAt, piecesOf } from './inputs.ts';
import { ensure, type Scope, type Site } from './scope.ts';
import { type BlockDigest, type Digest, filePattern, type Snapshot } from './snapshot.ts';

type How = 'was added' | 'was removed' | 'was edited';

/** Anything shorter is too likely to be in some secret by chance. */
const SHORTEST_PIECE = 4;

function own<T>(record: Record<string, T> | undefined, key: string): T | undefined {
  return record && Object.hasOwn(record, key) ? record[key] : undefined;
}

/** What differs between the last apply's configuration and this one. Without a snapshot of both, nothing is known. */
export class Edits {
  readonly #variables = new Map<string, Cause>();
  readonly #files = new Map<string, Cause[]>();

  constructor(
    private readonly before: Snapshot | undefined,
    private readonly now: Snapshot | undefined,
    private readonly secrecy: Secrecy,
  ) {}

  get areKnown(): boolean {
    return !!this.before && !!this.now;
  }

  /** A variable of the root module, if its part at `path` has changed. */
  variable(name: string, path: Path): Cause[] {
    const [old, now] = [own(this.before?.variables, name), own(this.now?.variables, name)];
    if (!old || !now) return [];
    const cause: Cause = { kind: 'variable', name: `var.${name}`, what: 'has changed' };
    if (!('value' in old && 'value' in now)) {
      // A value that has only now come to be withheld, or ceased to be, cannot be compared.
      return 'digest' in old && 'digest' in now && old.digest !== now.digest ? [cause] : [];
    }
    if (!changesAt({ actions: [], before: asText(old), after: asText(now) }, path)) return [];
    return [
      ensure(this.#variables, name, () => ({ ...cause, values: this.#valuesOf(cause.name, old.value, now.value) })),
    ];
  }

  /** The edits to an argument that bear on its part at `path`. */
  argument({ scope, name }: Site, argument: string, path: Path): { causes: Cause[]; isNew: boolean } {
    const [old, now] = [this.before, this.now].map((snapshot) => blockIn(snapshot, scope, name));
    const [was, is] = [own(old?.arguments, argument), own(now?.arguments, argument)];
    // A new local value or output matters only through the edit that refers to it.
    const isDefinition = name === 'local' || name === 'output';
    if (!old || !now || (isDefinition && was === undefined)) return { causes: [], isNew: false };
    const defined = scope.argument(name, argument);
    const { file, line } = defined ?? scope.module.blocks.get(name) ?? {};
    const causes = [...compare(defined?.value, was, is, path, `${name}.${argument}`, line)].map((edit) =>
      this.#edit(scope, edit.name, edit.how, { file, line: edit.line }),
    );
    return { causes, isNew: was === undefined && is !== undefined };
  }

  /** A block that the last apply's module lacked. */
  added({ scope, name }: Site): Cause[] {
    const isNew = own(this.before?.modules, scope.moduleKey) && !blockIn(this.before, scope, name);
    const block = scope.module.dir === undefined ? undefined : scope.module.blocks.get(name);
    return isNew && block ? [this.#edit(scope, name, 'was added', block)] : [];
  }

  /** A block that is not in the configuration, which takes no snapshot to tell. */
  removed({ scope, name }: Site): Cause {
    const { file, line } = blockIn(this.before, scope, name) ?? {};
    return this.#edit(scope, name, 'was removed', { file: file && posix.join(scope.module.dir ?? '', file), line });
  }

  files(scope: Scope, pattern: string, namesOnly: boolean): Cause[] {
    const dir = scope.sources?.dir;
    const [before, now] = [this.before?.files, this.now?.files];
    if (dir === undefined || !before || !now) return [];
    const causes = ensure(this.#files, `${String(namesOnly)} ${pattern}`, () => {
      const { name, matches } = filePattern(dir, pattern);
      const isExact = !name.includes(WILDCARD);
      return (isExact ? [name] : Object.keys({ ...before, ...now }).filter(matches)).flatMap((file): Cause[] => {
        const [was, is] = [own(before, file), own(now, file)];
        const what = howOf(was, is);
        // A file that is named for the first time is not new for that.
        const matters = what === 'was edited' ? !namesOnly : !isExact;
        return was !== is && matters ? [{ kind: 'file', name: file, what, file }] : [];
      });
    });
    return causes.map((cause) => (cause.name.startsWith('.terraform/') ? (this.#upgrade(scope) ?? cause) : cause));
  }

  provider(name: string | undefined): Cause[] {
    const [before, after] = [own(this.before?.providers, name ?? ''), own(this.now?.providers, name ?? '')];
    if (!name || !before || !after || before === after) return [];
    const path = `provider ${name.split('/').slice(-2).join('/')}`;
    return [{ kind: 'provider', name: path, what: 'has another version', values: [{ path, before, after }] }];
  }

  #edit(scope: Scope, name: string, what: How, { file, line }: Place): Cause {
    return (
      this.#upgrade(scope) ?? { kind: 'expression', name: within(withoutKeys(scope.path), name), what, file, line }
    );
  }

  /** What is edited in a downloaded module is put down to its version, or to that of a module that calls it. */
  #upgrade(scope: Scope): Cause | undefined {
    const { caller, moduleKey } = scope;
    if (!caller) return undefined;
    const [was, is] = [this.before, this.now].map((snapshot) => own(snapshot?.modules, moduleKey));
    const outer = this.#upgrade(caller.scope);
    if (outer || !was || !is || was.origin === is.origin) return outer;
    const [old = [], now = []] = [was, is].map(({ origin = 'a local path' }) => origin.split(/ (?=\S+$)/));
    const shared = old[0] === now[0] && old.length === 2 && now.length === 2 ? 1 : 0;
    const name = withoutKeys(scope.path);
    const values = [{ path: name, before: old.slice(shared).join(' '), after: now.slice(shared).join(' ') }];
    const { file, line } =
      caller.scope.argument(caller.name, 'version') ?? caller.scope.argument(caller.name, 'source') ?? {};
    return { kind: 'module', name, what: 'has another version', file, line, values };
  }

  /** A password that nobody declared sensitive is still withheld, if it is part of something that is. */
  #valuesOf(name: string, before: Json, after: Json): Value[] | undefined {
    const found = differences({ actions: [], before, after }, this.secrecy, name);
    const pieces = found.flatMap((difference) => leaves([difference.before ?? null, difference.after ?? null]));
    const secrets = [...this.secrecy.secrets].join('\n');
    const isSecret = pieces.some((piece) => piece.length >= SHORTEST_PIECE && secrets.includes(piece));
    return isSecret ? undefined : found.map(({ value }) => value);
  }
}

function blockIn(snapshot: Snapshot | undefined, scope: Scope, name: string): BlockDigest | undefined {
  return own(own(snapshot?.contents, own(snapshot?.modules, scope.moduleKey)?.content ?? ''), name);
}

function howOf(was: unknown, is: unknown): How {
  if (was === undefined) return 'was added';
  return is === undefined ? 'was removed' : 'was edited';
}

/** An edit is named down to the key of an object, but not into a list, whose positions shift. */
function* compare(
  expression: Expression | undefined,
  was: Digest | undefined,
  is: Digest | undefined,
  path: Path,
  name: string,
  line: number | undefined,
  isNamed = false,
): Generator<{ name: string; how: How; line?: number }> {
  const pieces = expression && piecesOf(expression);
  if (!expression || !pieces || typeof was !== 'object' || typeof is !== 'object') {
    const how = howOf(was, is);
    if (was !== is && !(how === 'was edited' && path[0] === EXISTS)) {
      yield { name, how: isNamed ? 'was edited' : how, line };
    }
    return;
  }
  const isList = expression.kind === 'tuple' || (expression.kind === 'call' && expression.name === 'blocks');
  const addsKey = expression.kind === 'object' && !isNamed;
  for (const [key, rest] of piecesAt(expression, path, { keys: () => Object.keys({ ...was, ...is }) })) {
    const piece = pieces.get(key);
    const [old, now] = [own(was, key), own(is, key)];
    const ends = isNamed || isList || (!addsKey && howOf(old, now) !== 'was edited');
    yield* compare(piece?.value, old, now, rest, addsKey ? `${name}.${key}` : name, piece?.line ?? line, ends);
  }
}

const texts = new WeakMap<object, Json>();

/** The plan has a variable as it was given, so 3 from a file and "3" from the environment are the same. */
function asText(variable: { value: Json }): Json {
  const convert = (value: Json): Json => {
    if (Array.isArray(value)) return value.map(convert);
    if (!isObject(value)) return textOf(value) ?? null;
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, convert(inner)]));
  };
  return ensure(texts, variable, () => convert(variable.value));
}
