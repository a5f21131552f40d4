import { gzipSync } from 'node:zlib';
import { array, boolean, type infer as Infer, literal, looseObject, object, optional, record, string } from 'zod/mini';
import { type Json, jsonMembers, parseJson, toJson } from '../formats/json.ts';
import { type Outputs, toOutputs } from '../formats/outputs.ts';
import type { Entry, Index } from './history-index.ts';
import { damaged, FORMAT, parseStored, unpack } from './stored.ts';
import { currentApply, isPurged, pendingPlan } from './versions.ts';

// The files of one revision: docs/history.md describes each.

export const recordFile = (id: string): string => `${id}/record.json`;
export const detailsFile = (id: string): string => `${id}/details.json.gz`;
export const planJsonFile = (id: string): string => `${id}/plan.json.gz`;
export const archiveFile = (id: string): string => `${id}/plan.tgz`;
export const draftFile = (id: string): string => `${id}/draft.json.gz`;

/** The files that an entry has for as long as it can be fetched. */
export function filesOfEntry(index: Index, entry: Entry): string[] {
  if (entry.kind === 'failed' || isPurged(index, entry)) return [];
  if (entry.kind === 'plan') return [recordFile(entry.id), planJsonFile(entry.id)];
  // A run that was cut off may have got as far as writing a record of its own.
  return entry.draft ? [recordFile(entry.id), recordFile(entry.draft)] : [recordFile(entry.id)];
}

/** The files that the entries and marks of an index need. Whatever drops out of this set is deleted. */
export function filesOf(index: Index): string[] {
  const [pending, apply] = [pendingPlan(index), currentApply(index)];
  return [
    ...index.entries.flatMap((entry) => filesOfEntry(index, entry)),
    ...(pending ? [archiveFile(pending.id), detailsFile(pending.id)] : []),
    ...(apply ? [detailsFile(apply.id)] : []),
    ...index.marks.flatMap(({ draft }) => (draft ? [draftFile(draft.id)] : [])),
  ];
}

const REMEDY = 'Restore an earlier copy, or run the put again for a new version. The state is not affected.';

/** What a plan was made from. */
const basisSchema = looseObject({
  /** The state's digest, and that of each configuration file. */
  state: optional(string()),
  configuration: record(string(), string()),
  /** The put had `engine_version`. */
  mayDownload: optional(boolean()),
});

const facts = {
  /** As the engine names itself: `Terraform v1.5.7`. */
  engine: string(),
  /** Outputs that are not declared sensitive, but hold a secret. */
  masked: array(string()),
};
const factsSchema = object({ ...facts, hasDetails: optional(boolean()) });
const detailsSchema = object({ format: literal(FORMAT), basis: optional(basisSchema), snapshot: optional(string()) });
const format1Schema = object({
  format: literal(1),
  ...facts,
  outputs: string(),
  summary: string(),
  markdown: string(),
  planText: string(),
  basis: optional(basisSchema),
});

const TEXTS = ['summary', 'markdown', 'planText'] as const;
type Text = (typeof TEXTS)[number];

/** What only a later put needs. It has a file of its own, which no get reads. */
export interface Details {
  basis?: Infer<typeof basisSchema>;
  /** What the next plan needs of this one's configuration, to tell what was edited. */
  snapshot?: Json;
}

/** `summary` is JSON. */
export interface RunRecord extends Details, Record<Text, string> {
  engine: string;
  outputs: Outputs;
  masked: string[];
}

/** A record whose large parts are decoded only when they are asked for. */
export interface StoredRecord {
  engine: string;
  masked: string[];
  outputs(): Outputs;
  text(name: Text): Buffer;
  /** Format 1 keeps them in the record. */
  details: Details | 'inFile';
}

/** The record is put together from its parts, as the whole may be longer than a string can be. */
export function printRecord(id: string, content: RunRecord): Record<string, Buffer> {
  const { engine, masked, basis, snapshot } = content;
  const hasDetails = basis !== undefined || snapshot !== undefined;
  const start = JSON.stringify({ format: FORMAT, engine, masked, hasDetails }).slice(0, -1);
  const texts = TEXTS.flatMap((name) => [`,"${name}":"`, gzipSync(content[name]).toString('base64'), '"']);
  const parts = [start, ',"outputs":', toJson(content.outputs), ...texts, '}'];
  const details = { format: FORMAT, basis, snapshot: snapshot === undefined ? undefined : toJson(snapshot) };
  return {
    [recordFile(id)]: Buffer.concat(parts.map((part) => Buffer.from(part))),
    ...(hasDetails && { [detailsFile(id)]: gzipSync(JSON.stringify(details)) }),
  };
}

export function parseRecord(body: Buffer, location: string): StoredRecord {
  const { members, whole } = jsonMembers(body);
  if (!whole || Number(members.get('format')?.toString()) !== FORMAT) return parseFormat1(body, location);

  const small = Object.keys(factsSchema.shape).map((name) => {
    const value = members.get(name)?.toString();
    return value && `"${name}":${value}`;
  });
  const json = Buffer.from(`{${small.filter(Boolean).join()}}`);
  const { engine, masked, hasDetails } = parseStored(factsSchema, json, location, REMEDY);
  return {
    engine,
    masked,
    outputs: () => parseOutputs(members.get('outputs')?.toString() ?? '', location),
    // The decoder skips the quotes.
    text: (name) => unpack(Buffer.from(members.get(name)?.toString('latin1') ?? '', 'base64'), location, REMEDY),
    details: hasDetails ? 'inFile' : {},
  };
}

export function parseDetails(body: Buffer, location: string): Details {
  const { basis, snapshot } = parseStored(detailsSchema, unpack(body, location, REMEDY), location, REMEDY);
  return { basis, snapshot: snapshot === undefined ? undefined : parseJson(snapshot) };
}

function parseFormat1(body: Buffer, location: string): StoredRecord {
  const stored = parseStored(format1Schema, body, location, REMEDY);
  return {
    engine: stored.engine,
    masked: stored.masked,
    outputs: () => parseOutputs(stored.outputs, location),
    text: (name) => Buffer.from(stored[name]),
    details: { basis: stored.basis },
  };
}

function parseOutputs(json: string, location: string): Outputs {
  try {
    return toOutputs(parseJson(json));
  } catch {
    throw damaged(location, 'its field outputs is not valid', REMEDY);
  }
}
