import { setTimeout as sleep } from 'node:timers/promises';
import { Failure } from '../failure.ts';
import { prune } from './append.ts';
import { filesOf, recordFile } from './files.ts';
import { emptyIndex, type Index, parseIndex } from './history-index.ts';
import { parseRecord, type RunRecord } from './record.ts';

export interface StoredIndex {
  body: Buffer;
  /** What a conditional write must still find. */
  token: string;
}

export interface IndexChange {
  body: Buffer;
  token: string | undefined;
  /** Files that the new index no longer needs. */
  dropped: string[];
}

/** Where one environment's history lies. */
export interface HistoryStore {
  readonly defaultKeep: number;
  /** For messages. */
  location(file: string): string;
  readIndex(): Promise<StoredIndex | undefined>;
  /** Gives `false` if the index has changed since it was read. */
  writeIndex(change: IndexChange): Promise<boolean>;
  readFile(name: string): Promise<Buffer | undefined>;
  /** The file is stored by the time that the next index is. */
  writeFile(name: string, body: Buffer): Promise<void>;
}

const ATTEMPTS = 40;
/** A write may build on a read that is this young. It is short for the sake of stores that ignore conditions. */
const FRESH_MS = 250;

interface Read {
  stored: StoredIndex | undefined;
  index: Index;
  at: number;
}

/** An environment's history, on any store. */
export class History {
  readonly #store: HistoryStore;
  readonly #keep: number;
  #lastUpdate: Promise<unknown> = Promise.resolve();
  #unusedRead: Read | undefined;

  constructor(store: HistoryStore, keep: number | undefined) {
    this.#store = store;
    this.#keep = keep ?? store.defaultKeep;
  }

  get location(): string {
    return this.#store.location('index.json');
  }

  async index(): Promise<Index> {
    return (this.#unusedRead = await this.#read()).index;
  }

  /** Applies a change to the latest index, again if another run got in first. So `change` must be idempotent. */
  update(change: (index: Index) => Index): Promise<Index> {
    return this.#afterUpdates(() => this.#update(change));
  }

  async record(id: string): Promise<RunRecord> {
    return parseRecord(await this.file(recordFile(id)), this.#store.location(recordFile(id)));
  }

  async file(name: string): Promise<Buffer> {
    const body = await this.#store.readFile(name);
    if (body) return body;
    throw new Failure(
      `${this.#store.location(name)} is missing from the history. ` +
        'Restore it, or run the put again for a new version. The state is not affected.',
    );
  }

  /** Files go in before the index that names them, which is read meanwhile. */
  async write(files: Record<string, Buffer>): Promise<void> {
    const writes = Object.entries(files).map(([name, body]) => this.#store.writeFile(name, body));
    await Promise.all([...writes, this.#afterUpdates(() => this.index())]);
  }

  /** A mark is renewed in the background, which must not race with this run's own work on the index. */
  #afterUpdates(work: () => Promise<Index>): Promise<Index> {
    return (this.#lastUpdate = this.#lastUpdate.then(work, work));
  }

  async #update(change: (index: Index) => Index): Promise<Index> {
    for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
      const { stored, index: before } = this.#takeFreshRead() ?? (await this.#read());
      const changed = change(before);
      const after = prune(changed, this.#keep);
      const body = Buffer.from(JSON.stringify(after));
      if (stored?.body.equals(body)) return after;

      const needed = filesOf(after);
      const dropped = [...new Set([...filesOf(before), ...filesOf(changed)])].filter((file) => !needed.has(file));
      if (await this.#store.writeIndex({ body, token: stored?.token, dropped })) return after;
      await sleep(Math.random() * Math.min(1000, 25 * 2 ** attempt));
    }
    throw new Failure(
      `${this.location} changed under each of ${ATTEMPTS} attempts to write it. Run fewer puts at once.`,
    );
  }

  async #read(): Promise<Read> {
    const stored = await this.#store.readIndex();
    return { stored, at: Date.now(), index: stored ? parseIndex(stored.body, this.location) : emptyIndex };
  }

  #takeFreshRead(): Read | undefined {
    const read = this.#unusedRead;
    this.#unusedRead = undefined;
    return read && Date.now() - read.at < FRESH_MS ? read : undefined;
  }
}
