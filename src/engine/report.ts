import { stripVTControlCharacters } from 'node:util';
import { relay, say } from '../log/log.ts';

interface Diagnostic {
  severity: string;
  summary: string;
  detail?: string;
  address?: string;
  range?: { filename: string; start: { line: number } };
  snippet?: { code: string; values?: { traversal: string; statement: string }[] };
}

interface Message {
  '@message': string;
  type?: string;
  diagnostic?: Diagnostic;
}

// The plan, as `show` prints it, and our summary say these better.
const UNLOGGED = new Set(['version', 'planned_change', 'resource_drift', 'outputs']);
const TAIL_LINES = 200;

/** Logs the output of a running command, be it `-json` or text, and keeps what decides the next step. */
export class Report {
  readonly warnings: string[] = [];
  /** The summary of each error. */
  readonly errors: string[] = [];
  /** Terraform began to change a resource. */
  started = false;
  #tail: string[] = [];

  /** The last errors and plain lines, where a lock is described. */
  get text(): string {
    return this.#tail.join('\n');
  }

  readonly read = (line: string): void => {
    const message = parseMessage(line);
    if (!message) this.#readText(line);
    else if (message.diagnostic) this.#readDiagnostic(message.diagnostic);
    else if (!UNLOGGED.has(message.type ?? '')) say(stripVTControlCharacters(message['@message']));
    if (message?.type === 'apply_start') this.started = true;
  };

  #readText(line: string): void {
    relay(line);
    const plain = stripVTControlCharacters(line).replace(/^│ ?/, '');
    if (plain.startsWith('Error')) this.errors.push(plain.replace(/^Error: /, ''));
    if (/: (Creating|Modifying|Destroying)\.\.\./.test(plain)) this.started = true;
    this.#keep(plain);
  }

  #readDiagnostic({ severity, summary, detail = '', address, range, snippet }: Diagnostic): void {
    const error = severity === 'error';
    const place = range && `${range.filename} line ${range.start.line}`;
    say(`\n${error ? 'Error' : 'Warning'}: ${summary}`, error ? 'red' : 'yellow');
    if (address) say(`  with ${address}`);
    if (place) say(`  on ${place}`);
    // A line of a var file may hold a secret.
    if (snippet && /\.(tf|tofu)(\.json)?$/.test(range?.filename ?? '')) {
      say(`  | ${snippet.code.trim()}`);
      for (const { traversal, statement } of snippet.values ?? []) say(`  | ${traversal} ${statement}`);
    }
    if (detail) say(`\n${detail}\n`);

    if (error) this.errors.push(summary);
    else this.warnings.push(detail ? `${summary}: ${detail}` : summary);
    this.#keep(`${summary}\n${detail}`);
  }

  #keep(text: string): void {
    if (this.#tail.push(text) > TAIL_LINES) this.#tail.shift();
  }
}

function parseMessage(line: string): Message | undefined {
  if (!line.startsWith('{"@level"')) return undefined;
  try {
    return JSON.parse(line) as Message;
  } catch {
    return undefined;
  }
}
