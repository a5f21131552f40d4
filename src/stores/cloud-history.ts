import pMap from 'p-map';
import type { BackendSettings } from '../config/settings.ts';
import type { Access } from '../engine/engine.ts';
import { messageOf } from '../failure.ts';
import { parseIndex } from '../history/history-index.ts';
import type { HistoryStore, IndexChange, StoredIndex } from '../history/history.ts';
import { REQUESTS_AT_ONCE } from '../history/pages.ts';
import { say, warn } from '../log/log.ts';
import { objectHistory } from './object-history.ts';
import { objectState } from './object-state.ts';
import { AccessDenied } from './object-store.ts';
import type { CloudPlace } from './rest-store.ts';
import { readSideHistory, type SideHistory, sideWorkspace } from './via-engine/side-history.ts';

/**
 * A history on GCS or Azure. It lies in a folder; one that is still in a side workspace is read there, and the first
 * write moves it: its files, then its index, and last the workspace is deleted. So a move can be cut off at any point.
 * Where a policy denies the folder, the history stays in its side workspace.
 */
export class CloudHistory implements HistoryStore {
  readonly #place: CloudPlace;
  readonly #access: Access;
  readonly #folder: HistoryStore;
  readonly #sideName: string;
  readonly #openSide: () => Promise<HistoryStore>;
  /** The side workspace's history, if the last read found the index there. */
  #unmoved: SideHistory | undefined;
  /** The last index that was read in the folder. */
  #moved: StoredIndex | undefined;
  #fallback: Promise<HistoryStore> | undefined;
  #staysInSide: HistoryStore | undefined;
  #hasTidied = false;

  constructor(place: CloudPlace, access: Access, backend: BackendSettings, envName: string) {
    const { prefix } = access.history;
    this.#place = place;
    this.#access = access;
    this.#folder = objectHistory(place.store, access, place.stateKey(envName), place.historyFolder(prefix, envName));
    this.#sideName = sideWorkspace(prefix, backend.type, envName);
    const own = { type: backend.type, config: { ...backend.config, ...place.ownSettings } };
    this.#openSide = async () => (await import('./via-engine/backend.ts')).sideStore(access, own, envName);
  }

  get defaultKeep(): number {
    return (this.#staysInSide ?? this.#folder).defaultKeep;
  }

  location(file: string): string {
    return (this.#staysInSide ?? this.#folder).location(file);
  }

  now(): Date | undefined {
    return this.#place.store.now();
  }

  readIndex(): Promise<StoredIndex | undefined> {
    return this.#unlessDenied(
      async () => {
        this.#unmoved = undefined;
        if ((this.#moved = await this.#folder.readIndex())) return this.#moved;
        const side = await this.#readSide();
        // Another put may have moved it between the two reads.
        if (!side.index) return (this.#moved = await this.#folder.readIndex());
        this.#unmoved = side;
        return { body: side.index, token: '' };
      },
      (side) => side.readIndex(),
    );
  }

  readFile(name: string): Promise<Buffer | undefined> {
    return this.#unlessDenied(
      async () => (await this.#unmoved?.file(name)) ?? this.#folder.readFile(name),
      (side) => side.readFile(name),
    );
  }

  writeFile(name: string, body: Buffer): Promise<void> {
    return this.#unlessDenied(
      () => this.#folder.writeFile(name, body),
      (side) => side.writeFile(name, body),
    );
  }

  writeIndex(change: IndexChange): Promise<boolean> {
    // The side workspace's store takes a token of the folder's for a lost race, and the index is read again.
    return this.#unlessDenied(
      async () => {
        const [side, before] = [this.#unmoved, this.#moved];
        if (side) await this.#copyFiles(side, change.dropped);
        if (!(await this.#folder.writeIndex({ ...change, token: change.token || undefined }))) return false;
        this.#unmoved = undefined;
        if (side) say(`The history has moved from the workspace "${this.#sideName}" to ${this.location('')}.`);
        if (!this.#hasTidied && (side ?? before)) await this.#deleteSide(side?.index ?? before?.body);
        this.#hasTidied = true;
        return true;
      },
      (side) => side.writeIndex(change),
    );
  }

  async #copyFiles(side: SideHistory, dropped: string[]): Promise<void> {
    const copy = async (name: string): Promise<void> => {
      const body = await side.file(name);
      if (body) await this.#folder.writeFile(name, body);
    };
    const names = side.fileNames.filter((name) => !dropped.includes(name));
    await pMap(names, copy, { concurrency: REQUESTS_AT_ONCE });
  }

  /** Deletes the side workspace, unless it has a version that this index lacks. */
  async #deleteSide(index: Buffer = Buffer.alloc(0)): Promise<void> {
    try {
      const side = await this.#readSide();
      if (side.serial === 0) return;
      const last = side.index && parseIndex(side.index, this.#sideName).entries.at(-1);
      if (last && !index.includes(last.id)) {
        warn(
          `The workspace "${this.#sideName}" holds versions that an earlier release has put since the history moved. ` +
            'Give every resource of this environment the same image, and delete that workspace.',
        );
        return;
      }
      for (const name of [...side.fileWorkspaces, this.#sideName]) {
        await this.#place.store.delete(this.#place.stateKey(name));
      }
    } catch (error) {
      warn(`The workspace "${this.#sideName}" is no longer needed, but could not be deleted. ${messageOf(error)}`);
    }
  }

  #readSide(): Promise<SideHistory> {
    const { store } = this.#place;
    const read = async (name: string): Promise<Buffer | undefined> =>
      (await objectState(store, this.#access, this.#place.stateKey(name)).read())?.content;
    return readSideHistory(read, this.#sideName);
  }

  async #unlessDenied<T>(direct: () => Promise<T>, inSide: (side: HistoryStore) => Promise<T>): Promise<T> {
    if (this.#fallback) return inSide(await this.#fallback);
    try {
      return await direct();
    } catch (error) {
      if (!(error instanceof AccessDenied) || this.#moved) throw error;
      return inSide(await (this.#fallback ??= this.#fallBack()));
    }
  }

  async #fallBack(): Promise<HistoryStore> {
    // If this is denied too, the credentials are at fault, and the folder may well hold a history.
    await this.#place.store.getStart(this.#place.stateKey(this.#sideName), 1);
    say(`${this.location('')} is denied, so the history is in the workspace "${this.#sideName}".`);
    return (this.#staysInSide = await this.#openSide());
  }
}
