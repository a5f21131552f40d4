import { limits } from '../limits.ts';
import { textOf } from './hcl-literals.ts';
import { tokens } from './hcl-tokens.ts';

/** A type constraint as a tree: `list(bool)` is `list` with the part `bool`, and an object's parts have keys. */
export interface HclType {
  name: string;
  key?: string;
  parts: HclType[];
}

export function parseType(constraint: string): HclType | undefined {
  const top: HclType = { name: '', parts: [] };
  const open = [top];
  let key: string | undefined;
  let previous = '';
  for (const token of tokens(constraint)) {
    const { parts } = open.at(-1) ?? top;
    const last = parts.at(-1);
    if (/^[=:]$/.test(token.text)) key = parts.pop()?.name;
    else if (/^[)\]}]$/.test(token.text)) open.pop();
    else if (token.text === '(' && last && previous === 'word') open.push(last);
    else if (/^[([{]$/.test(token.text) || !['symbol', 'newline'].includes(token.kind)) {
      const part = { name: textOf(token), key, parts: [] };
      parts.push(part);
      key = undefined;
      if (token.kind === 'symbol') open.push(part);
    }
    if (open.length > 3 * limits.nesting) return undefined;
    previous = token.kind;
  }
  return unwrapped(top.parts[0]);
}

/** The type of one element or attribute, where the constraint tells. */
export function typeWithin(type: HclType | undefined, key: string | number): HclType | undefined {
  const [inner] = type?.parts ?? [];
  if (type?.name === 'object') return unwrapped(inner?.parts.find((part) => part.key === key));
  return unwrapped(type?.name === 'tuple' ? inner?.parts[Number(key)] : inner);
}

function unwrapped(type: HclType | undefined): HclType | undefined {
  return type?.name === 'optional' || type?.name === '(' ? unwrapped(type.parts[0]) : type;
}
