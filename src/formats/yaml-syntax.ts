import { Composer, isScalar, Lexer, LineCounter, Parser, type CST, type ErrorCode, type ParsedNode } from 'yaml';
import { limits } from '../limits.ts';
import { FileFailure } from './text.ts';

export const TOO_DEEP = `values nest deeper than the limit of ${limits.nesting} levels. Flatten them.`;

// The library needs some 400 bytes a token, so the limit on a file's size does not bound its memory.
const TOO_LONG = `the file passes the limit of ${limits.yamlTokens} YAML tokens. Split it up.`;

// The library's own messages quote the file.
const problems: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: 'YAML does not allow a tab as indentation. Use spaces.',
  BAD_INDENT: 'the indentation is uneven, or a bracket above is not closed.',
  BAD_DQ_ESCAPE: 'a backslash in double quotes starts no known escape. Double it, or use single quotes.',
  MISSING_CHAR: 'a quote, bracket, comma, colon or space is missing here or just above.',
  BLOCK_AS_IMPLICIT_KEY:
    'a value holds `: `, or the next line is indented too far. Quote the value, or fix the indentation.',
  MULTILINE_IMPLICIT_KEY: 'a key lacks its `: `.',
};

export const NO_BREAK_SPACE = 'a no-break space stands where YAML needs a plain one. Type the spaces again.';
export const SLASH_COMMENT = 'neither JSON nor YAML has `//` or `/*` comments. Start a comment with `#`.';

/** Causes that the faulty line shows better than the error's code does. */
const lookalikes: [RegExp, string][] = [
  [/^ *```/, 'a Markdown code fence is left in the file. Remove it.'],
  [/(^ *|[:-])\u00a0/, NO_BREAK_SPACE],
  [/(^|\s)\/[/*]/, SLASH_COMMENT],
];

export interface YamlSyntax {
  root: ParsedNode | undefined;
  lineAt: (offset: number) => number;
}

/** The one document of a YAML text, with no scalar interpreted. */
export function parseSyntax(text: string, label: string): YamlSyntax {
  const lines = new LineCounter();
  lines.addNewLine(0);
  const lineAt = (offset: number): number => lines.linePos(offset).line;

  // Feeding the parser by hand stops a runaway file before it costs memory or stack.
  const parser = new Parser(lines.addNewLine);
  const tokens: CST.Token[] = [];
  let count = 0;
  for (const lexeme of new Lexer().lex(text)) {
    if (++count > limits.yamlTokens) throw new FileFailure(label, lineAt(parser.offset), TOO_LONG);
    tokens.push(...parser.next(lexeme));
    if (parser.stack.length > limits.nesting + 2) throw new FileFailure(label, lineAt(parser.offset), TOO_DEEP);
  }
  tokens.push(...parser.end());

  const roots: ParsedNode[] = [];
  const composer = new Composer({ schema: 'failsafe', uniqueKeys: false, merge: false, resolveKnownTags: false });
  for (const { errors, contents } of composer.compose(tokens, true, text.length)) {
    const [error] = errors;
    if (error) {
      const line = lineAt(Math.min(error.pos[0], text.trimEnd().length));
      const written = text.slice(lines.lineStarts[line - 1], lines.lineStarts[line]);
      const problem = lookalikes.find(([pattern]) => pattern.test(written))?.[1] ?? problems[error.code];
      throw new FileFailure(
        label,
        line,
        problem ?? 'this is not valid YAML or JSON. Put a value with punctuation in quotes.',
      );
    }
    if (contents && !(isScalar(contents) && contents.type === 'PLAIN' && contents.source === '')) roots.push(contents);
  }
  const [root, second] = roots;
  if (second) {
    throw new FileFailure(label, lineAt(second.range[0]), 'a second YAML document starts. Remove the `---` above it.');
  }
  return { root, lineAt };
}
