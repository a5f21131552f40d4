import { isObject, type Json } from '../../formats/json.ts';
import { takePart, tokens, type Part } from '../address.ts';
import { child, keysOf } from '../attributes.ts';

/** `aws_db.x[0].tags["a"]` has the kind `aws_db`, the name `aws_db.x`, the key `[0]` and the path `tags`, `a`. */
export interface Reference extends Part {
  text: string;
  kind: string;
  path: string[];
}

// These never change within one instance, or name nothing that is in the plan.
const inert = new Set(['count', 'path', 'terraform', 'tofu', 'self']);

export function parseReference(text: string): Reference {
  const rest = tokens(text);
  const kind = rest[0] ?? '';
  const part = takePart(rest);
  return { text, kind, ...part, path: rest.map((token) => token.replace(/^\["?|"?\]$/g, '')) };
}

/** What an expression, or a nest of blocks, refers to. `path` picks an argument within the blocks. */
export function referencesIn(expression: Json | undefined, path: string[] = []): Reference[] {
  return [...new Set(textsIn(expression, path))]
    .map(parseReference)
    .filter(({ kind, name }) => !inert.has(kind) && name !== 'each.key');
}

function textsIn(expression: Json | undefined, path: string[]): string[] {
  // Dynamic blocks are not listed, so a position among the values says nothing about a position here.
  if (Array.isArray(expression)) return expression.flatMap((block) => textsIn(block, path.slice(1)));
  if (!isObject(expression) || 'constant_value' in expression) return withoutPrefixes(child(expression, 'references'));
  const own = withoutPrefixes(expression.references);
  if (own.length > 0) return own;
  const names = path[0] === undefined ? keysOf(expression) : [path[0]];
  return names.flatMap((name) => textsIn(child(expression, name), path.slice(1)));
}

/** The engine follows `a.b.c` with `a.b`, which the expression does not use as a whole. */
function withoutPrefixes(references: Json | undefined): string[] {
  const texts = Array.isArray(references) ? references.filter((text) => typeof text === 'string') : [];
  return texts.filter((text, index) => ![`${text}.`, `${text}[`].some((start) => texts[index - 1]?.startsWith(start)));
}
