import { array, type infer as Infer, literal, object, optional, record, string } from 'zod/mini';
import { Failure } from '../failure.ts';
import { parseJson, toJson } from '../formats/json.ts';
import { type Outputs, toOutputs } from '../formats/outputs.ts';
import { FORMAT, parseStored } from './stored.ts';

// Outputs and summary are JSON within a string: any parser then keeps their numbers exact.
const recordSchema = object({
  format: literal(FORMAT),
  /** As the engine names itself: `Terraform v1.5.7`. */
  engine: string(),
  build: optional(string()),
  outputs: string(),
  /** Outputs that are not declared sensitive, but hold a secret. */
  masked: array(string()),
  summary: string(),
  markdown: string(),
  planText: string(),
  /** What a plan was made from: the state's digest, and that of each configuration file. */
  basis: optional(object({ state: optional(string()), configuration: record(string(), string()) })),
});

export type RunRecord = Omit<Infer<typeof recordSchema>, 'format' | 'outputs'> & { outputs: Outputs };

export function printRecord(content: RunRecord): Buffer {
  return Buffer.from(JSON.stringify({ format: FORMAT, ...content, outputs: toJson(content.outputs) }));
}

export function parseRecord(body: Buffer, location: string): RunRecord {
  const remedy = 'Restore an earlier copy, or run the put again for a new version. The state is not affected.';
  const stored = parseStored(recordSchema, body, location, remedy);
  try {
    return { ...stored, outputs: toOutputs(parseJson(stored.outputs)) };
  } catch {
    throw new Failure(`${location} is damaged: its field outputs is not valid. ${remedy}`);
  }
}
