import pRetry from 'p-retry';
import type { Version } from '../concourse/version.ts';
import { Failure } from '../failure.ts';
import type { Json } from '../formats/json.ts';
import { warn } from '../log/log.ts';
import { emptyIndex, type Index, parseIndex, placeOf, SERIES, type Series } from './history-index.ts';
import { MarkWatch, type Silence } from './marks.ts';
import { backTo, fillPages, parsePage, prune, type ReadPage, withPages } from './pages.ts';
import { detailsFile, filesOfIndex, filesOfEntry, parseDetails, parseRecord, recordFile } from './record.ts';
import type { Details, RunRecord, StoredRecord } from './record.ts';
import { FORMAT, Unreadable } from './stored.ts';
import { currentApply, entryOf, isPurged } from './versions.ts';

export interface StoredIndex {
  body: Buffer;
  /** What a conditional write must still find. */
  token: string;
}

export interface IndexChange {
  body: Buffer;
  token: string | undefined;
  /** Files that the new index no longer needs. Some may not exist. */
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
  /** They are stored by the time that the next index is, and replace files of the same names. */
  writeFiles(files: Record<string, Buffer>): Promise<void>;
  /** The time by the store's own clock, if it has one. */
  now?(): Date | undefined;
}

const ATTEMPTS = 40;
/** A write may build on a read that is this young. It is short for the sake of stores that ignore conditions. */
const FRESH_MS = 250;

interface Read {
  stored: StoredIndex | undefined;
  index: Index;
  at: number;
}

class LostRace extends Failure {}

/** An environment's history, on any store. */
export class History {
  readonly #store: HistoryStore;
  readonly #keep: number | undefined;
  readonly #watch = new MarkWatch();
  #lastSeen = emptyIndex;
  #lastUpdate: Promise<unknown> = Promise.resolve();
  #unusedRead: Read | undefined;

  constructor(store: HistoryStore, keep: number | undefined) {
    this.#store = store;
    this.#keep = keep;
  }

  get location(): string {
    return this.#store.location('index.json');
  }

  /** The index as it was last read or written. */
  get lastSeen(): Index {
    return this.#lastSeen;
  }

  /** The store's time, once it has answered a request. */
  now(): Date | undefined {
    return this.#store.now?.();
  }

  /** The time for a mark or an entry: the store's, or else this worker's. */
  time(): string {
    return (this.now() ?? new Date()).toISOString();
  }

  readonly silence: Silence = (mark) => this.#watch.silence(mark, this.now());

  /** One small read: the marks, and the newest entries of each series. */
  index(): Promise<Index> {
    return this.#inTurn(async () => (this.#unusedRead = await this.#read()).index);
  }

  /** The index with every entry that is kept. */
  async whole(index?: Index): Promise<Index> {
    return withPages(index ?? (await this.index()), this.#readPage, () => true);
  }

  /** The index with every entry of these series from a place on. */
  since(index: Index, place: number, series: readonly Series[]): Promise<Index> {
    return withPages(index, this.#readPage, backTo(place, series));
  }

  /** The index with a version's entry, if that is kept, and with every later entry of these series. */
  async withVersion(index: Index, version: Version | undefined, series: Series[] = ['applies']): Promise<Index> {
    if (!version?.revision || parseInt(version.revision) > index.count) return index;
    const own = version.plan_only === 'true' ? ['plans', 'previews'] : ['applies'];
    const found = await withPages(index, this.#readPage, (part, one) => own.includes(one) && !entryOf(part, version));
    const entry = entryOf(found, version);
    return entry ? this.since(found, placeOf(entry), series) : found;
  }

  /**
   * Stores files, and applies a change to the latest index, again if another run got in first. So `change` must be
   * idempotent; it gives back the very index to write nothing. Gives the changed index, before it is pruned.
   */
  async update(change: (index: Index) => Index, files: Record<string, Buffer> = {}): Promise<Index> {
    if (Object.keys(files).length > 0) await Promise.all([this.writeFiles(files), this.index()]);
    const shouldRetry = ({ error }: { error: Error }): boolean => error instanceof LostRace;
    const retrying = { retries: ATTEMPTS - 1, minTimeout: 20, maxTimeout: 700, randomize: true, shouldRetry };
    return this.#inTurn(() => pRetry(() => this.#update(change, Object.keys(files)), retrying));
  }

  /** What a get gives of a version. */
  async storedRecord(id: string): Promise<StoredRecord> {
    return parseRecord(await this.file(recordFile(id)), this.#store.location(recordFile(id)));
  }

  /** All that is stored of a record. Only the pending plan and the last apply still have their details. */
  async record(id: string, withDetails = true): Promise<RunRecord> {
    const stored = await this.storedRecord(id);
    const { engine, masked, dangers, details } = stored;
    const read = async (file: string): Promise<Details> =>
      parseDetails(await this.file(file), this.#store.location(file));
    return {
      ...(withDetails && (details === 'inFile' ? await read(detailsFile(id)) : details)),
      engine,
      masked,
      dangers,
      outputs: stored.outputs(),
      summary: stored.text('summary').toString(),
      markdown: stored.text('markdown').toString(),
      planText: stored.text('planText').toString(),
    };
  }

  /** What only a pending plan and the last apply keep. */
  async details(id: string): Promise<Details> {
    const body = await this.#store.readFile(detailsFile(id));
    return body ? parseDetails(body, this.#store.location(detailsFile(id))) : {};
  }

  /** The snapshot of the environment's last apply, if it has one. */
  async snapshot(index: Index): Promise<Json | undefined> {
    const apply = currentApply(index);
    return apply && (await this.details(apply.id)).snapshot;
  }

  async file(name: string): Promise<Buffer> {
    const body = await this.#store.readFile(name);
    if (body) return body;
    throw new Unreadable(
      `${this.#store.location(name)} is missing from the history. ` +
        'Restore it, or run the put again for a new version. The state is not affected.',
    );
  }

  /** They are stored by the time that the next index is. */
  writeFiles(files: Record<string, Buffer>): Promise<void> {
    return this.#store.writeFiles(files);
  }

  readonly #readPage: ReadPage = async (file) => {
    const body = await this.#store.readFile(file);
    return body ? parsePage(body, this.#store.location(file)) : [];
  };

  /** A mark is renewed in the background, which must not race with this run's own work on the index. */
  #inTurn(work: () => Promise<Index>): Promise<Index> {
    return (this.#lastUpdate = this.#lastUpdate.then(work, work));
  }

  async #update(change: (index: Index) => Index, written: string[]): Promise<Index> {
    const { stored, index: current } = this.#takeFreshRead() ?? (await this.#read());
    const { index: before, files: pages } = fillPages(current);
    const changed = change(before);
    if (changed === before) return current;

    await this.writeFiles(pages);
    const { index, unneeded } = await this.#clear(before, { ...changed, format: FORMAT }, pages);
    const needed = new Set(filesOfIndex(index));
    const dropped = [...new Set([...written, ...filesOfIndex(before), ...unneeded])].filter(
      (file) => !needed.has(file),
    );
    const body = Buffer.from(JSON.stringify(index));
    if (!(await this.#store.writeIndex({ body, token: stored?.token, dropped }))) {
      throw new LostRace(
        `${this.location} changed under each of ${ATTEMPTS} attempts to write it. Run fewer puts at once.`,
      );
    }
    this.#lastSeen = index;
    return changed;
  }

  /** Prunes after a new revision. Gives the files of what was pruned, and of all that a new destroy has purged. */
  async #clear(
    before: Index,
    changed: Index,
    newPages: Record<string, Buffer>,
  ): Promise<{ index: Index; unneeded: string[] }> {
    if (changed.count === before.count) return { index: changed, unneeded: [] };
    const read: ReadPage = async (file) => {
      try {
        return newPages[file] ? parsePage(newPages[file], file) : await this.#readPage(file);
      } catch (error) {
        // A damaged page must not keep an apply from being recorded.
        if (!(error instanceof Unreadable)) throw error;
        warn(`The files of some old revisions are left behind. ${error.message}`);
        return [];
      }
    };
    const { index, entries, pageFiles } = await prune(changed, this.#keep ?? this.#store.defaultKeep, read);
    const isDestroy = changed.purgedBelow !== before.purgedBelow;
    const life = isDestroy ? (await withPages(before, read, backTo(before.purgedBelow ?? 0, SERIES))).entries : [];
    const gone = [...entries, ...life.filter((entry) => isPurged(changed, entry))];
    return { index, unneeded: [...pageFiles, ...gone.flatMap((entry) => filesOfEntry(before, entry))] };
  }

  async #read(): Promise<Read> {
    const began = performance.now();
    const stored = await this.#store.readIndex();
    const at = performance.now();
    const index = (this.#lastSeen = stored ? parseIndex(stored.body, this.location) : emptyIndex);
    this.#watch.observe(index.marks, began, at);
    return { stored, at, index };
  }

  #takeFreshRead(): Read | undefined {
    const read = this.#unusedRead;
    this.#unusedRead = undefined;
    return read && performance.now() - read.at < FRESH_MS ? read : undefined;
  }
}
