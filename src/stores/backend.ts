import type { StateContent, StateHeader } from '../formats/state.ts';
import type { Binding } from '../engine/binding.ts';
import type { History } from '../history/history.ts';

/** One environment, wherever it lies. The steps see nothing more of a backend. */
export interface Environment {
  name: string;
  history: History;
  state: StateReader;
  /** The plan that the old resource left pending. */
  oldPlan(): Promise<OldPlan | undefined>;
  /** Loaded on demand: check and get write nothing. */
  workspace(lockTimeoutMs: number): Promise<Workspace>;
}

export interface Backend {
  environment(name: string): Environment;
  /** The environment that check follows when `source` names none, where the backend has a say. */
  followed?(): Promise<string | undefined>;
}

interface StateIdentity extends StateHeader {
  /** Changes whenever the content does, and is cheap to get; the same content may have several. */
  tag: string;
  /** Only for a state in `storage`, whose versions the old resource told apart by time. */
  lastModified?: string;
}

export interface StateHead extends StateIdentity {
  digest(): Promise<string | undefined>;
  /** False for a state that is no version: a new workspace's, or a tainted one. */
  isListable(): Promise<boolean>;
}

export interface State extends StateIdentity, StateContent {
  digest: string;
}

export interface StateReader {
  /** Identifies the state without downloading it, where the backend allows. */
  head(): Promise<StateHead | undefined>;
  read(): Promise<State | undefined>;
}

export interface OldPlan {
  planFile: Buffer;
  planJsonGz: Buffer | undefined;
}

/** What a put does to the place that holds a state. */
export interface Workspace {
  /** Terraform cannot lock this state, so puts have to wait for each other. */
  readonly unlocked?: boolean;
  /** Fails now if saving the state would be denied later, when resources exist. */
  requireWritable(): Promise<void>;
  /** Brings in a state from `migrated_from_storage`. */
  migrate?(): Promise<void>;
  /** Creates the workspace if there is no state. For a preview, nothing is created. */
  bind(state: State | undefined, preview: boolean): Promise<Binding>;
  /** Runs a command that reads or writes the state; `succeeded` judges its result. */
  during<T>(command: () => Promise<T>, succeeded?: (result: T) => boolean): Promise<T>;
  push(state: Buffer, lock: boolean): Promise<void>;
  /** Whether the lock with this ID was held, and is now released. */
  unlock(id: string): Promise<boolean>;
  /** Deletes the workspace after a destroy. Gives `false` for one that cannot be deleted. */
  remove(): Promise<boolean>;
  removeOldPlan(): Promise<void>;
}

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
