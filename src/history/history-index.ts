import { array, boolean, type infer as Infer, int, literal, looseObject, optional, regex, string } from 'zod/mini';
import { FORMAT, parseStored } from './stored.ts';

// An ID becomes part of a key, so nothing else may pass for one.
const id = string().check(regex(/^[0-9a-f]{16}$/));

const markSchema = looseObject({
  id,
  /** When the run last showed that it is alive. */
  seen: string(),
  /** The run may be writing state. */
  applying: boolean(),
  buildName: optional(string()),
});

const entrySchema = looseObject({
  id,
  revision: string(),
  kind: literal(['apply', 'plan', 'destroy', 'failed']),
  at: string(),
  changed: boolean(),
  headline: string(),
  build: optional(string()),
  buildName: optional(string()),
  /** An apply: the fields of its version. */
  serial: optional(string()),
  lineage: optional(string()),
  /** An apply: the last build whose no-op returned this version. */
  reusedBy: optional(string()),
  /** A plan: its checksum, its flavour, and the ID of the entry that ran it. */
  checksum: optional(string()),
  speculative: optional(boolean()),
  destroy: optional(boolean()),
  appliedBy: optional(id),
  /** A plan that was put on a resource of its own. */
  apart: optional(boolean()),
});

const knownStateSchema = looseObject({ serial: string(), lineage: string(), digest: string(), tag: string(), by: id });

const knownEngineSchema = looseObject({ file: string(), label: string() });

const indexSchema = looseObject({
  format: literal(FORMAT),
  count: int(),
  marks: array(markSchema),
  /** The state that the last state-writing run left, and that run's entry. */
  state: optional(knownStateSchema),
  /** What the last put's engine said of its version, which spares the next one a start. */
  engine: optional(knownEngineSchema),
  entries: array(entrySchema),
});

type Known<T> = { [Key in keyof T as string extends Key ? never : Key]: T[Key] };
export type Mark = Known<Infer<typeof markSchema>>;
export type Entry = Known<Infer<typeof entrySchema>>;
export type KnownState = Known<Infer<typeof knownStateSchema>>;
export type KnownEngine = Known<Infer<typeof knownEngineSchema>>;
export interface Index {
  format: typeof FORMAT;
  count: number;
  marks: Mark[];
  state?: KnownState;
  engine?: KnownEngine;
  entries: Entry[];
}

export const emptyIndex: Index = { format: FORMAT, count: 0, marks: [], entries: [] };

export function parseIndex(body: Buffer, location: string): Index {
  const remedy = 'Restore an earlier copy, or delete it to start a new history. The state is not affected.';
  return parseStored(indexSchema, body, location, remedy);
}
