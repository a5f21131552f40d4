import { randomUUID } from 'node:crypto';
import { strings } from './artifacts.ts';
import type { Keys, VarSource } from './config.ts';

/** Gives the value of `((source:path))`, or undefined to leave the reference as it is. */
type LookUp = (source: string | undefined, path: string[]) => unknown;

const reference = /\(\((?:([\w.-]+):)?([\w./-]+)\)\)/g;
const fieldOf = (value: unknown, path: string[]) =>
  path.reduce((parent, field) => (parent as Keys | undefined)?.[field], value);

function interpolate<T>(value: T, lookUp: LookUp): T {
  const fill = (item: unknown): unknown => {
    if (Array.isArray(item)) return item.map(fill);
    if (item && typeof item === 'object') return Object.fromEntries(Object.entries(item).map(([k, v]) => [k, fill(v)]));
    if (typeof item !== 'string') return item;
    const valueOf = (written: string, source: string | undefined, path: string) => {
      const found = lookUp(source, path.split('.'));
      return found === undefined ? written : found;
    };
    // A var that stands alone keeps its type.
    const [first] = item.matchAll(reference);
    if (first?.[0] === item) return valueOf(item, first[1], first[2]!);
    return item.replace(reference, (written, source, path) => String(valueOf(written, source, path)));
  };
  return fill(value) as T;
}

/** Fills in only these local vars. `across` does so before its step is looked at, so they may name a put's inputs. */
export const withLocals = <T>(value: T, locals: Keys): T =>
  interpolate(value, (source, path) => (source === '.' ? fieldOf(locals, path) : undefined));

/** The vars of one build or check, and what Concourse hides of them in its log. */
export class Vars {
  private readonly secrets = new Set<string>();

  constructor(
    private readonly given: Keys,
    private readonly sources: VarSource[],
  ) {}

  fill<T>(value: T, locals: Keys = {}): T {
    return interpolate(value, (source, path) => {
      const found = fieldOf(source === '.' ? locals : source ? this.read(source) : this.given, path);
      if (found === undefined) throw new Error(`Undefined var ((${source ? `${source}:` : ''}${path.join('.')}))`);
      if (source && source !== '.') this.hide(found);
      return found;
    });
  }

  hide(value: unknown): void {
    const lines = strings(value).flatMap((text) => text.split('\n').map((line) => line.trim()));
    for (const line of lines) if (line.length > 1) this.secrets.add(line);
  }

  redact(text: string): string {
    return [...this.secrets].reduce((rest, secret) => rest.replaceAll(secret, '((redacted))'), text);
  }

  private read(name: string): Keys | undefined {
    const source = this.sources.find((each) => each.name === name);
    return source?.type === 'idtoken' ? { token: idToken(source.config.audience) } : source?.config.vars;
  }
}

/** Has the shape of Concourse's token, and like it is new each time. Nothing can verify it. */
function idToken(aud: unknown): string {
  const iat = Math.floor(Date.now() / 1000);
  const claims = { iss: 'https://ci.example.com', sub: 'main/infrastructure', aud, iat, exp: iat + 3600 };
  const parts = [JSON.stringify({ alg: 'RS256' }), JSON.stringify(claims), randomUUID()];
  return parts.map((part) => Buffer.from(part).toString('base64url')).join('.');
}
