import { setFlagsFromString } from 'node:v8';
import { call, type Member, type Expression, literal } from './hcl-expression.ts';
import { unescaped } from './hcl.ts';
import { grammar, Language, Parser, runtime, type TreeCursor } from './tree-sitter.ts';

/** Parses an expression that starts on `line`. Absent if the text is not one. */
export type ParseHcl = (source: string, line?: number) => Expression | undefined;

/** A node of tree-sitter's tree, copied out of its memory. */
interface Node {
  type: string;
  text: string;
  line: number | undefined;
  children: Node[];
}

// What is inside these says no more than their text does.
const LEAVES = new Set(['identifier', 'variable_expr', 'numeric_lit', 'bool_lit', 'null_lit', 'template_literal']);

let loading: Promise<ParseHcl> | undefined;

/** Compiles the parser, once. Import this module with `import()`, so that only a step that parses pays for it. */
export function loadHclParser(): Promise<ParseHcl> {
  return (loading ??= load());
}

async function load(): Promise<ParseHcl> {
  // A step parses too little for V8's optimising compiler to earn back its time and memory.
  setFlagsFromString('--liftoff-only');
  // Without `locateFile`, the runtime works out its own path from `import.meta.url`, which a bundle lacks.
  await Parser.init({ wasmBinary: runtime, locateFile: (name: string) => name });
  const parser = new Parser().setLanguage(await Language.load(grammar));
  return (source, line) => {
    // The grammar knows an exponent only after a decimal point.
    const text = `x = ${source}\n`.replace(/(?<=[\s=([,]-?\d{1,20})(?=e[-+]?\d+[\s)\],}])/gi, '.0');
    const tree = parser.parse(text);
    if (!tree) return undefined;
    const cursor = tree.walk();
    try {
      if (tree.rootNode.hasError) return undefined;
      const [body] = copy(cursor, text, { offset: 0, line }).children;
      return expression(all(body?.children[0], 'expression')[0]);
    } finally {
      cursor.delete();
      tree.delete();
    }
  };
}

/** Each question to the cursor is a call into WebAssembly, so lines are counted here, up to `reached`. */
function copy(cursor: TreeCursor, text: string, reached: { offset: number; line: number | undefined }): Node {
  const { nodeType: type, startIndex: start } = cursor;
  for (; reached.offset < start; reached.offset++) if (reached.line && text[reached.offset] === '\n') reached.line++;
  const node: Node = { type, text: text.slice(start, cursor.endIndex), line: reached.line, children: [] };
  if (LEAVES.has(type) || !cursor.gotoFirstChild()) return node;
  do {
    const child = copy(cursor, text, reached);
    if (child.type !== 'comment') node.children.push(child);
  } while (cursor.gotoNextSibling());
  cursor.gotoParent();
  return node;
}

function all(node: Node | undefined, ...types: string[]): Node[] {
  return node?.children.filter(({ type }) => types.includes(type)) ?? [];
}

function expression(node: Node | undefined): Expression {
  if (!node) return literal(null);
  const { type, text, children } = node;
  switch (type) {
    case 'expression':
    case 'literal_value':
    case 'collection_value':
    case 'template_expr':
    case 'for_expr':
    case 'operation':
    case 'template_directive':
      return term(children);
    case 'variable_expr':
      return { kind: 'name', name: text };
    case 'numeric_lit':
      return String(Number(text)) === text ? literal(Number(text)) : call('number', literal(text));
    case 'bool_lit':
    case 'null_lit':
      return literal(JSON.parse(text) as boolean | null);
    case 'string_lit':
    case 'quoted_template':
      return quoted(node);
    case 'heredoc_template':
      // The grammar leaves white space out of a template's pieces, and in a heredoc it counts.
      return call('heredoc', literal(text), ...templateParts(node));
    case 'tuple':
      return { kind: 'tuple', items: all(node, 'expression').map(expression) };
    case 'object':
      return { kind: 'object', members: all(node, 'object_elem').map(member) };
    case 'function_call': {
      const [list] = all(node, 'function_arguments');
      const name = `${children[0]?.text ?? ''}${all(list, 'ellipsis').length > 0 ? '...' : ''}`;
      return { kind: 'call', name, args: all(list, 'expression').map(expression) };
    }
    case 'conditional':
      return conditional(all(node, 'expression'));
    case 'unary_operation':
      return call(children[0]?.type ?? '', term(children.slice(1)));
    case 'binary_operation': {
      const at = children.findIndex((child) => /^([-+*/%]|[<>]=?|[=!]=|&&|\|\|)$/.test(child.type));
      return call(children[at]?.type ?? '', term(children.slice(0, at)), term(children.slice(at + 1)));
    }
    case 'for_tuple_expr':
    case 'for_object_expr': {
      const [value, key] = all(node, 'expression').map(expression).reverse();
      const [condition] = all(all(node, 'for_cond')[0], 'expression').map(expression);
      const grouped = all(node, 'ellipsis').length > 0;
      const element = value ?? literal(null);
      return { ...loop(all(node, 'for_intro')[0]), key, value: grouped ? call('group', element) : element, condition };
    }
    case 'template_for':
      return { ...loop(children[0]), value: { kind: 'call', name: 'text', args: templateParts(node) } };
    default:
      return { kind: 'call', name: type, args: templateParts(node) };
  }
}

/** A value and the attributes, indexes and splats after it, which the grammar lists side by side. */
function term(nodes: Node[]): Expression {
  const [first, ...steps] = nodes.filter(({ type }) => type !== '(' && type !== ')');
  return steps.reduce(step, expression(first));
}

function step(of: Expression, node: Node): Expression {
  const [inner] = node.children;
  if (node.type === 'get_attr') return { kind: 'index', of, key: literal(all(node, 'identifier')[0]?.text ?? '') };
  if (node.type === 'splat') {
    const value = all(inner, 'get_attr', 'index').reduce(step, { kind: 'name', name: '*' });
    return { kind: 'for', valueName: '*', collection: of, value };
  }
  if (inner?.type === 'legacy_index') return { kind: 'index', of, key: literal(Number(inner.text.slice(1))) };
  if (inner?.type === 'new_index') return { kind: 'index', of, key: expression(all(inner, 'expression')[0]) };
  return call('unreadable', of, literal(node.text));
}

/** The grammar reads `a ? b : c ? d : e` from the left, and HCL from the right. */
function conditional([condition, ...branches]: Node[], last?: Expression): Expression {
  const [then, otherwise] = branches.map(expression) as [Expression, Expression];
  const rest = last?.kind === 'call' ? call('?:', otherwise, ...last.args) : otherwise;
  const nested = condition?.children[0];
  return nested?.type === 'conditional'
    ? conditional(all(nested, 'expression'), call('?:', then, rest))
    : call('?:', expression(condition), then, rest);
}

function member(node: Node): Member {
  const [key, value] = all(node, 'expression');
  const isBare = key?.children.length === 1 && key.children[0]?.type === 'variable_expr';
  return { key: isBare ? literal(key.text) : expression(key), value: expression(value), line: node.line };
}

function loop(intro: Node | undefined): { kind: 'for'; keyName?: string; valueName: string; collection: Expression } {
  const [valueName = '', keyName] = all(intro, 'identifier')
    .map(({ text }) => text)
    .reverse();
  return { kind: 'for', keyName, valueName, collection: expression(all(intro, 'expression')[0]) };
}

function quoted(node: Node): Expression {
  const args: Expression[] = [];
  let at = 1;
  const textUpTo = (end: number): void => {
    if (end > at) args.push(literal(unescaped(node.text.slice(at, end))));
  };
  for (const part of all(node, 'template_interpolation', 'template_directive')) {
    if (part.type === 'template_directive') return call('heredoc', literal(node.text), ...templateParts(node));
    const text = part.text.trimStart();
    const start = node.text.indexOf(text, at);
    textUpTo(start);
    args.push(expression(all(part, 'expression')[0]));
    at = start + text.length;
  }
  textUpTo(node.text.length - 1);
  return args.length > 1 ? { kind: 'call', name: 'template', args } : (args[0] ?? literal(''));
}

/** The expressions anywhere in a template. */
function templateParts(node: Node): Expression[] {
  return node.children.flatMap((child) => {
    if (child.type === 'expression' || child.type === 'template_for') return [expression(child)];
    return child.type === 'template_for_start' ? [] : templateParts(child);
  });
}
