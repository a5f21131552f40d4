import { limits } from '../limits.ts';
import { textOf } from './hcl-literals.ts';
import { tokens, type Token } from './hcl-tokens.ts';

export interface HclBody {
  /** `raw` is the expression as written; `start` is the name's offset in the file. */
  attributes: { name: string; raw: string; start: number }[];
  blocks: { type: string; labels: string[]; body: HclBody; start: number }[];
}

export interface HclOutline extends HclBody {
  /** The offset of the first thing that is not HCL. The outline holds what could be read around it. */
  fault: number | undefined;
}

/** The attributes and blocks of an HCL file. Nothing is evaluated, and no text makes it fail. */
export function outline(text: string): HclOutline {
  const scanner = new Scanner(text);
  return { ...scanner.body(0), fault: scanner.fault };
}

const CLOSERS = new Map([
  ['(', ')'],
  ['[', ']'],
  ['{', '}'],
]);

class Scanner {
  fault: number | undefined;
  readonly #tokens: Generator<Token, undefined>;
  #next: Token | undefined;

  constructor(private readonly text: string) {
    this.#tokens = tokens(text);
    this.#take();
  }

  /** Reads up to the brace that closes the body, and leaves that. */
  body(depth: number): HclBody {
    const body: HclBody = { attributes: [], blocks: [] };
    while (!(depth > 0 && this.#sees('}'))) {
      const first = this.#take();
      if (!first) break;
      if (first.kind === 'newline') continue;
      if (first.kind !== 'word' || !this.#item(first, body, depth)) this.fault ??= first.start;
    }
    return body;
  }

  #item({ text: name, start }: Token, body: HclBody, depth: number): boolean {
    if (this.#sees('=')) {
      this.#take();
      const raw = this.#expression();
      if (raw) body.attributes.push({ name, raw, start });
      return Boolean(raw);
    }
    const labels: string[] = [];
    for (; this.#next?.kind === 'string' || this.#next?.kind === 'word'; this.#take()) labels.push(textOf(this.#next));
    if (!this.#sees('{') || depth >= limits.nesting) return false;
    this.#take();
    body.blocks.push({ type: name, labels, body: this.body(depth + 1), start });
    return this.#take() !== undefined;
  }

  /** An expression ends with its line or its block, once its brackets are closed. */
  #expression(): string | undefined {
    const start = this.#next?.start ?? 0;
    const awaited: string[] = [];
    let end = start;
    while (awaited.length > 0 || !(this.#sees('\n') || this.#sees('}'))) {
      const token = this.#take();
      if (!token) break;
      const closer = CLOSERS.get(token.text);
      if (closer) awaited.push(closer);
      else if (token.kind === 'broken' || (/^[)\]}]$/.test(token.text) && awaited.pop() !== token.text)) {
        this.fault ??= token.start;
        return undefined;
      }
      end = token.start + token.text.length;
    }
    return awaited.length === 0 ? this.text.slice(start, end) : undefined;
  }

  #sees(text: string): boolean {
    return this.#next?.text === text;
  }

  #take(): Token | undefined {
    const token = this.#next;
    this.#next = this.#tokens.next().value;
    return token;
  }
}
