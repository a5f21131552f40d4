import { limits } from '../limits.ts';

export interface Token {
  /** A `broken` string, heredoc or comment is one that never ends. */
  kind: 'word' | 'number' | 'string' | 'heredoc' | 'symbol' | 'newline' | 'broken';
  text: string;
  start: number;
}

const SKIPPED = /[ \t\r]+|(?:#|\/\/)[^\n]*|\/\*[^]*?\*\//y;
const HEREDOC = /<<-?([\p{ID_Start}_][\p{ID_Continue}-]*)\r?\n/uy;
const SIMPLE = [
  ['newline', /\n/y],
  ['word', /[\p{ID_Start}_][\p{ID_Continue}-]*/uy],
  ['number', /\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/y],
  ['broken', /\/\*[^]*/y],
  ['symbol', /[=!<>]=|=>|[^]/y],
] as const;

function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

/** HCL's tokens, without spaces and comments. A string is one token, whatever its templates hold. */
export function* tokens(text: string, from = 0, depth = 0): Generator<Token, undefined> {
  for (let at = from; at < text.length;) {
    const skipped = matchAt(SKIPPED, text, at)?.[0];
    const token = skipped ? undefined : tokenAt(text, at, depth);
    if (token) yield token;
    at += (skipped ?? token?.text ?? ' ').length;
  }
}

function tokenAt(text: string, start: number, depth: number): Token | undefined {
  const heredoc = matchAt(HEREDOC, text, start);
  if (heredoc || text[start] === '"') {
    const end = templateEnd(text, start + (heredoc ? heredoc[0].length - 1 : 1), heredoc?.[1], depth);
    return { kind: end === undefined ? 'broken' : heredoc ? 'heredoc' : 'string', text: text.slice(start, end), start };
  }
  for (const [kind, pattern] of SIMPLE) {
    const match = matchAt(pattern, text, start);
    if (match) return { kind, text: match[0], start };
  }
  return undefined;
}

const IN_QUOTES = /\\.|\$\$\{|%%\{|[$%]\{|["\n]/g;
const IN_HEREDOC = /\$\$\{|%%\{|[$%]\{|\n/g;
const LINE = /[^\n]*/y;

/** The end of a quoted string, or of the heredoc that `marker` closes. */
function templateEnd(text: string, from: number, marker: string | undefined, depth: number): number | undefined {
  for (let at: number | undefined = from; at !== undefined;) {
    const match = matchAt(marker ? IN_HEREDOC : IN_QUOTES, text, at);
    if (!match) break;
    const [found] = match;
    at = match.index + found.length;
    if (found === '"') return at;
    if (found === '\n') {
      if (!marker) break;
      const line: string = matchAt(LINE, text, at)?.[0] ?? '';
      if (line.trim() === marker) return at + line.length;
    } else if (found === '${' || found === '%{') at = interpolationEnd(text, at, depth + 1);
  }
  return undefined;
}

function interpolationEnd(text: string, from: number, depth: number): number | undefined {
  if (depth > limits.nesting) return undefined;
  let open = 1;
  for (const token of tokens(text, from, depth)) {
    if (token.text === '{') open += 1;
    if (token.text === '}' && --open === 0) return token.start + 1;
  }
  return undefined;
}
