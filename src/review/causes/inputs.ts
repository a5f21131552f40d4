import { type Expression, type Loop, operands } from '../../formats/hcl-expression.ts';
import { ANY, EXISTS, IS_NULL, type Path } from '../attributes.ts';
import { evaluate, pathPattern, textOf, truthOf, WILDCARD } from './evaluate.ts';
import { ensure, type Site } from './scope.ts';

/** Something that an expression's value depends on. A reference's path begins with its names: `var`, `cidr`. */
export type Input =
  | { kind: 'reference'; path: Path }
  | { kind: 'file'; pattern: string; namesOnly: boolean }
  | { kind: 'impure'; name: string };

/** A piece of an expression that is compared with the last apply's on its own. */
export interface Piece {
  value: Expression;
  line?: number;
}

/** What a loop's names stand for. Each is given the path that is wanted of it. */
type Bindings = ReadonlyMap<string, (path: Path) => void>;

const FILE_FUNCTION = /^(templatefile|file|fileexists|fileset|file(base64)?(md5|sha1|sha256|sha512)?)$/;
const IMPURE = new Set(['timestamp', 'plantimestamp', 'uuid', 'bcrypt']);
/** What is at a path in the result is at that path in an argument. */
const SAME_PATH = new Set(['merge', 'jsonencode', 'yamlencode', 'tomap', 'sensitive', 'nonsensitive']);
const FIRST_USABLE = new Set(['try', 'coalesce']);
/** Each element of the result is some element of an argument. */
const SAME_ELEMENTS = new Set(['concat', 'tolist', 'values', 'coalescelist', 'reverse']);
const OTHER_TRACED = new Set(['blocks', '?:', 'lookup', 'element', 'one', 'length', 'keys']);
// A shorter path only asks about more, and the bound keeps the number of different questions down.
const LONGEST_PATH = 12;

/**
 * The inputs of the part of an expression's value at `path`. Through objects, lookups and loops it follows only that
 * part, and of a condition that can be decided only the branch that is taken. `everything` asks for every reference
 * instead, as the engine does for the order of its work.
 */
export function inputsOf(expression: Expression, wanted: Path, site: Site, everything = false): Input[] {
  const inputs = new Map<string, Input>();
  const add = (input: Input): void => void inputs.set(JSON.stringify(input), input);
  const known = (inner: Expression | undefined): ReturnType<typeof evaluate> => evaluate(inner, site);

  function walk(node: Expression | undefined, path: Path, bindings: Bindings): void {
    if (!node || node.kind === 'literal') return;
    const pieces = everything ? undefined : piecesOf(node);
    if (node.kind === 'name') {
      const [ofPair, own] = [bindings.get(`${node.name}.${path[0] ?? ''}`), bindings.get(node.name)];
      if (ofPair) ofPair(path.slice(1));
      else if (own) own(path);
      else add({ kind: 'reference', path: [node.name, ...path].slice(0, LONGEST_PATH) });
    } else if (node.kind === 'index') {
      walk(node.of, [textOf(known(node.key)) ?? ANY, ...path], bindings);
      walk(node.key, [], bindings);
    } else if (node.kind === 'for') {
      loop(node, path, bindings);
    } else if (pieces) {
      for (const [key, rest] of piecesAt(node, path, pieces)) walk(pieces.get(key)?.value, rest, bindings);
    } else if (node.kind === 'call' && !everything) {
      called(node.name, node.args, path, (inner, rest) => walk(inner, rest, bindings));
    } else {
      for (const operand of operands(node)) walk(operand, [], bindings);
    }
  }

  function loop(node: Loop, [first = ANY, ...rest]: Path, outer: Bindings): void {
    if (first === EXISTS) return;
    const keepsKeys = node.valueName === '*' || (node.key?.kind === 'name' && node.key.name === node.keyName);
    const element = (path: Path): void => walk(node.collection, [keepsKeys ? first : ANY, ...path], outer);
    const bindings = new Map(outer).set(node.valueName, element);
    if (node.keyName) bindings.set(node.keyName, () => undefined);
    element([EXISTS]);
    walk(node.key, [], bindings);
    walk(node.condition, [], bindings);
    if (rest[0] !== EXISTS) walk(node.value, rest, bindings);
  }

  function called(
    name: string,
    args: Expression[],
    path: Path,
    use: (node: Expression | undefined, path: Path) => void,
  ): void {
    const [first, second, third] = args;
    if (name === '?:') {
      const truth = truthOf(known(first));
      use(first, []);
      if (truth !== false) use(second, path);
      if (truth !== true) use(third, path);
    } else if (FIRST_USABLE.has(name)) {
      const last = args.findIndex((argument) => (known(argument) ?? '') !== '');
      for (const argument of last < 0 ? args : args.slice(0, last + 1)) use(argument, path);
    } else if (name === 'lookup' || name === 'element') {
      use(first, [(name === 'lookup' ? textOf(known(second)) : undefined) ?? ANY, ...path]);
      use(second, []);
      use(third, path);
    } else if ((name === '==' || name === '!=') && args.some((one) => one.kind === 'literal' && one.value === null)) {
      for (const argument of args) use(argument, [IS_NULL]);
    } else if (name === 'one') {
      use(first, [ANY, ...path]);
    } else if (name === 'length' || name === 'keys') {
      use(first, [ANY, EXISTS]);
    } else {
      if (IMPURE.has(name)) add({ kind: 'impure', name });
      const file = fileInput({ kind: 'call', name, args }, site);
      if (file) add(file);
      for (const argument of args) use(argument, SAME_ELEMENTS.has(name) ? [ANY, ...path.slice(1)] : []);
    }
  }

  walk(expression, wanted, new Map());
  return [...inputs.values()];
}

/** Whether a path within an expression's value makes any difference to its inputs. */
export function followsPaths(expression: Expression): boolean {
  if (expression.kind !== 'call') return true;
  return [SAME_PATH, FIRST_USABLE, SAME_ELEMENTS, OTHER_TRACED].some((names) => names.has(expression.name));
}

export function readsFile(expression: Expression): boolean {
  return expression.kind === 'call' && FILE_FUNCTION.test(expression.name);
}

export function fileInput(expression: Expression, site: Site): (Input & { kind: 'file' }) | undefined {
  if (expression.kind !== 'call' || !readsFile(expression)) return undefined;
  const { name, args } = expression;
  const within = name === 'fileset' ? `/${WILDCARD}` : '';
  return { kind: 'file', pattern: pathPattern(args[0], site) + within, namesOnly: name === 'fileset' };
}

const piecesCache = new WeakMap<Expression, Map<string, Piece> | undefined>();

/** An object's members by their keys. Elements, nested blocks and what a function passes on are by their positions. */
export function piecesOf(expression: Expression): Map<string, Piece> | undefined {
  return ensure(piecesCache, expression, () => {
    const byPosition = (values: Expression[], prefix: string): Map<string, Piece> =>
      new Map(values.map((value, at) => [`${prefix}${at}`, { value }]));
    if (expression.kind === 'tuple') {
      return expression.items.every(({ kind }) => kind === 'literal') ? undefined : byPosition(expression.items, '');
    }
    if (expression.kind === 'call') {
      const { name, args } = expression;
      return name === 'blocks' || SAME_PATH.has(name) ? byPosition(args, `${name} `) : undefined;
    }
    if (expression.kind !== 'object') return undefined;
    const members = expression.members.flatMap(({ key, ...piece }): [string, Piece][] =>
      key.kind === 'literal' ? [[String(key.value), piece]] : [],
    );
    return members.length === expression.members.length ? new Map(members) : undefined;
  });
}

/** The keys of the pieces that bear on a path, each with the path within it. */
export function piecesAt(expression: Expression, path: Path, all: { keys(): Iterable<string> }): [string, Path][] {
  const [first = ANY, ...rest] = path;
  if (first === EXISTS) return [];
  if (expression.kind !== 'call') {
    // A list that becomes a set is asked about by its values.
    if (expression.kind === 'tuple' && first !== ANY && !/^\d+$/.test(first)) {
      return [...all.keys()].map((key) => [key, []]);
    }
    return first === ANY ? [...all.keys()].map((key) => [key, rest]) : [[first, rest]];
  }
  if (expression.name !== 'blocks') return [...all.keys()].map((key) => [key, path]);
  // Positions among the blocks say nothing about positions among the values, and a single block may have none.
  const inBlock = first === ANY || /^\d+$/.test(first) ? rest : path;
  const pieces = piecesOf(expression);
  return [...all.keys()].map((key) => [key, pieces?.get(key)?.value.kind === 'for' ? [ANY, ...inBlock] : inBlock]);
}
