import { randomUUID } from 'node:crypto';
import { gunzipSync, gzipSync } from 'node:zlib';
import { literal, object, record, string } from 'zod/mini';
import { Failure } from '../../failure.ts';
import { carrierState } from '../../formats/state.ts';
import { FORMAT, parseStored } from '../../history/stored.ts';
import { limits } from '../../limits.ts';
import type { HistoryStore, IndexChange, StoredIndex } from '../../history/history.ts';
import type { Slot } from './slots.ts';
import { HISTORY_OUTPUT, pullState } from './slot-state.ts';

const LOCK_TIMEOUT_MS = 20_000;
const PUSHES = 4;
const REMEDY = 'Restore an earlier copy, or delete it to start a new history. The state is not affected.';

const documentSchema = object({ format: literal(FORMAT), index: string(), files: record(string(), string()) });

interface Snapshot {
  serial: number;
  lineage: string;
  index: string | undefined;
  /** Each gzipped, in base64. */
  files: Record<string, string>;
}

/**
 * A history in a side workspace: one output of one state. `state push` refuses a serial that is not newer, under the
 * backend's lock, which makes it a conditional write.
 */
export class SideStore implements HistoryStore {
  /** The whole history travels with each read and write. */
  readonly defaultKeep = 20;
  readonly #slot: Slot;
  #last: Snapshot | undefined;
  #unwritten: Record<string, string> = {};
  #failedPushes = 0;

  constructor(slot: Slot) {
    this.#slot = slot;
  }

  location(file: string): string {
    return `${file} in ${this.#slot.location}`;
  }

  async readIndex(): Promise<StoredIndex | undefined> {
    const snapshot = (this.#last = await this.#pull());
    return snapshot.index === undefined
      ? undefined
      : { body: Buffer.from(snapshot.index), token: String(snapshot.serial) };
  }

  async writeIndex({ body, token, dropped }: IndexChange): Promise<boolean> {
    const base = this.#last;
    if (!base || (base.index === undefined ? undefined : String(base.serial)) !== token) return false;
    const files = Object.entries({ ...base.files, ...this.#unwritten }).filter(([name]) => !dropped.includes(name));
    const document = JSON.stringify({ format: FORMAT, index: body.toString(), files: Object.fromEntries(files) });
    try {
      const header = { serial: String(base.serial + 1), lineage: base.lineage };
      await this.#slot.push(carrierState(HISTORY_OUTPUT, document, header), LOCK_TIMEOUT_MS);
    } catch (error) {
      // A lost race fails like anything else, but leaves a newer serial.
      const lostRace = (await this.#pull()).serial !== base.serial;
      if (lostRace || ++this.#failedPushes % PUSHES !== 0) return false;
      throw error;
    }
    return true;
  }

  async readFile(name: string): Promise<Buffer | undefined> {
    const packed = (this.#last ??= await this.#pull()).files[name];
    try {
      return packed === undefined
        ? undefined
        : gunzipSync(Buffer.from(packed, 'base64'), { maxOutputLength: limits.planBytes });
    } catch {
      throw new Failure(`${this.location(name)} is damaged: it does not unpack. Run the put again for a new version.`);
    }
  }

  writeFile(name: string, body: Buffer): Promise<void> {
    this.#unwritten[name] = gzipSync(body).toString('base64');
    return Promise.resolve();
  }

  async #pull(): Promise<Snapshot> {
    const state = await pullState(this.#slot);
    const header = { serial: Number(state?.serial ?? 0), lineage: state?.lineage ?? randomUUID() };
    if (!state || state.blank) return { ...header, index: undefined, files: {} };

    const document = state.outputs[HISTORY_OUTPUT]?.value;
    if (typeof document !== 'string') {
      throw new Failure(
        `The history belongs in ${this.#slot.location}, which holds another state. Choose another place with ` +
          'history.prefix. With the http backend, the server must keep a separate state for each path.',
      );
    }
    const location = `The history in ${this.#slot.location}`;
    return { ...header, ...parseStored(documentSchema, Buffer.from(document), location, REMEDY) };
  }
}
