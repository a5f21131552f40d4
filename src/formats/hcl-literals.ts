import { unicodeEscape } from '../log/escape.ts';
import { tokens, type Token } from './hcl-tokens.ts';

const ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t' };

/** The text of a word, a number, a string or a heredoc. Interpolations and indentation stay as written. */
export function textOf({ kind, text }: Token): string {
  if (kind === 'heredoc') {
    return text.slice(text.indexOf('\n') + 1, text.lastIndexOf('\n') + 1).replace(/\$(\$\{)|%(%\{)/g, '$1$2');
  }
  if (kind !== 'string') return text;
  return text
    .slice(1, -1)
    .replace(/\\(?:u[\da-fA-F]{4}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4}|.)|\$\$\{|%%\{/g, (escape) => {
      const rest = escape.slice(1);
      return rest.length > 2 ? String.fromCodePoint(parseInt(rest.slice(1), 16)) : (ESCAPES[rest] ?? rest);
    });
}

/** The strings and numbers in an expression, without the keys of its objects. */
export function literals(expression: string): string[] {
  const all = [...tokens(expression)];
  const isKey = (at: number): boolean =>
    /^[{,\n]$/.test(all[at - 1]?.text ?? '') && /^[=:]$/.test(all[at + 1]?.text ?? '');
  return all.filter(({ kind }, at) => ['string', 'heredoc', 'number'].includes(kind) && !isKey(at)).map(textOf);
}

/** A string literal that Terraform reads as exactly `text`: never as a template. */
export function quoted(text: string): string {
  const escaped = text.replace(/["\\]/g, '\\$&').replace(/\p{Cc}|[$%](?=\{)/gu, unicodeEscape);
  return `"${escaped}"`;
}
