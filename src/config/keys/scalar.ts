import { LosslessNumber } from 'lossless-json';
import { safeParse } from 'zod/mini';
import type * as z from 'zod/mini';
import type { Json } from '../../formats/json.ts';
import type { Findings, Path } from '../findings.ts';
import { misspelt } from './spelling.ts';

/** Checks one plain value against its schema. No message holds the value, which may be secret. */
export function readScalar(schema: z.core.$ZodTypes, raw: Json, path: Path, findings: Findings): unknown {
  const { def } = schema._zod;
  const value = coerced(def.type, raw, path);
  const result = safeParse(schema, value);
  if (path.at(-1) === 'engine_version' && typeof raw !== 'string') {
    findings.refuse(path, 'must be in quotes, such as `"1.10"`: YAML reads `1.10` as the number 1.1.');
  } else if (typeof value === 'string' && value.includes('\0')) {
    findings.refuse(path, 'holds a NUL character. Remove it.');
  } else if (result.success) return result.data;
  else if (def.type === 'enum') findings.refuse(path, choices(Object.keys(def.entries), value));
  else findings.refuse(path, result.error.issues[0]?.message ?? 'is not valid.');
  return undefined;
}

/** Credential managers and `((vars))` blur text, numbers and booleans. */
function coerced(type: string, value: Json, path: Path): Json {
  if (value instanceof LosslessNumber) return type === 'number' ? Number(value.toString()) : value.toString();
  if (typeof value === 'number' && type === 'string') return String(value);
  if (typeof value !== 'string') return value;
  const word = value.trim().toLowerCase();
  if (type === 'boolean' && (word === 'true' || word === 'false')) return word === 'true';
  if (type === 'number' && /^\d+$/.test(word)) return Number(word);
  // The old resource applies on `action: Destroy`, so that must not start to destroy unasked.
  if (type === 'enum' && !(path.at(-1) === 'action' && word === 'destroy')) return word;
  return value;
}

function choices(options: string[], value: Json): string {
  const list = options.map((option) => `\`${option}\``).join(', ');
  const typed = typeof value === 'string' ? value : '';
  const meant = misspelt(typed, options);
  const plan = /^plan/i.test(typed) ? ' To plan, use `plan_only: true`; to apply a plan, `plan_run: true`.' : '';
  return `must be one of ${list}.${meant ? ` Did you mean \`${meant}\`?` : plan}`;
}
