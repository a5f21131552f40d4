import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Environment, State } from '../../stores/backend.ts';
import { aborted, stopIfAborted } from '../../concourse/abort.ts';
import { currentBuild } from '../../concourse/build.ts';
import { messageOf } from '../../failure.ts';
import { append, type NewEntry, type Outcome, reuse, sameApply, type StateLeft } from '../../history/append.ts';
import { emptyIndex, type Entry, type Index, type KnownEngine } from '../../history/history-index.ts';
import { isApplying, RENEW_MS, runAhead, withMark, withoutMark } from '../../history/marks.ts';
import { say, warn } from '../../log/log.ts';
import { Secrets } from '../../log/secrets.ts';
import type { Release } from '../../engine/engine.ts';

const newId = (): string => randomBytes(8).toString('hex');

export function newEntry(facts: Omit<NewEntry, 'id' | 'at' | 'build' | 'buildName'>): NewEntry {
  const build = currentBuild();
  return { id: newId(), at: new Date().toISOString(), build: build?.key, buildName: build?.name, ...facts };
}

export function stateLeft({ serial, lineage, digest, tag }: State): StateLeft {
  return { serial, lineage, digest, tag };
}

/** One put's mark in the index, from its start to its end. */
export class Run {
  /** The index as this run last saw it. */
  index: Index = emptyIndex;
  /** An output that holds one of these is masked on the build page, even if it is not declared sensitive. */
  readonly secretsForMetadata = new Secrets();
  #engine: KnownEngine | undefined;
  readonly #id = newId();
  readonly #started = new Date();
  #phase: 'unmarked' | 'marked' | 'applying' | 'ending' = 'unmarked';
  #countAtApply = Infinity;
  #failedWrite: { from: State | undefined } | undefined;

  constructor(
    readonly environment: Environment,
    credentials: string[],
  ) {
    this.secretsForMetadata.add(credentials);
  }

  /** Marking comes first, so that a missing permission fails before anything changes. */
  async mark(willApply: boolean, { file, label }: Release): Promise<void> {
    this.#engine = file === undefined ? undefined : { file, label };
    this.#phase = willApply ? 'applying' : 'marked';
    await this.#renew().catch((error: unknown) => {
      this.#phase = 'unmarked';
      throw error;
    });
    // A missed renewal is made up for by the next.
    setInterval(() => void this.#renew().catch(() => undefined), RENEW_MS).unref();
  }

  /** Terraform frees its lock between plan and apply, so racing puts would keep making each other's plans stale. */
  async waitForTurn(timeoutMs: number): Promise<void> {
    const since = Date.now();
    for (let waiting = false; Date.now() - since < timeoutMs; waiting = true) {
      const ahead = runAhead(this.index, this.#id, new Date());
      if (!ahead) return;
      if (!waiting) {
        say(`Waiting for ${ahead.buildName ?? 'another put'}, which is working on ${this.environment.name}.`);
      }
      await sleep(Math.min(2000, 200 + (Date.now() - since) / 20));
      stopIfAborted();
      this.index = await this.environment.history.index();
    }
  }

  /**
   * Call this before anything writes the state, or check would list a half-applied state as a version. If there are
   * other runs, the mark is written again: one of them may have taken it for a dead run's, and removed it.
   */
  async startApplying(): Promise<void> {
    this.#phase = 'applying';
    await this.#renew((index) => index.marks.every(({ id }) => id === this.#id) && isApplying(index, new Date()));
    this.#countAtApply = this.index.count;
  }

  /** If the run fails and the state is no longer this one, the failure is recorded with it, and check hides it. */
  ownChangesSince(state: State | undefined): void {
    this.#failedWrite = { from: state };
  }

  /** The state is good: whatever fails from here on, check may list it. */
  disownChanges(): void {
    this.#failedWrite = undefined;
  }

  /** Ends the run with a new revision, and its files. */
  async record(outcome: Omit<Outcome, 'since'>, files: Record<string, Buffer>): Promise<Entry> {
    await this.environment.history.write(files);
    const { id, kind } = outcome.entry;
    let recorded: Entry | undefined;
    await this.end((index) => {
      const appended = append(index, { ...outcome, since: this.#countAtApply });
      recorded = appended.entries.find((entry) => entry.id === id);
      return appended;
    }, kind !== 'plan');
    return recorded as Entry;
  }

  /** Ends the run with the apply that it repeats. If a later version has appeared, the run goes on. */
  async recordNoOp(digestBefore: string | undefined, state: StateLeft): Promise<Entry | undefined> {
    const same = (index: Index): Entry | undefined => sameApply(index, digestBefore) ?? sameApply(index, state.digest);
    const index = await this.environment.history.update((index) => {
      const apply = same(index);
      if (!apply) return index;
      this.#phase = 'ending';
      return withoutMark(reuse(index, apply, state, currentBuild()?.key), this.#id, this.#started);
    });
    return same(index);
  }

  /** Removes the mark, in one write with the change. */
  async end(change: (index: Index) => Index, applied = false): Promise<void> {
    this.#phase = 'ending';
    await this.environment.history.update((index) =>
      withoutMark(change(index), this.#id, applied ? this.#started : undefined),
    );
    this.#phase = 'unmarked';
  }

  /** Records a failed apply without ending the run, as `delete_on_failure` goes on. */
  async recordFailure(): Promise<void> {
    const change = await this.#failure();
    this.index = await this.environment.history.update(change);
    this.#failedWrite = undefined;
  }

  /** Never throws: the failure that brought us here is the one to report. */
  async fail(): Promise<void> {
    if (this.#phase === 'unmarked') return;
    try {
      await this.end(this.#failedWrite || aborted.aborted ? await this.#failure() : (index) => index);
    } catch (error) {
      warn(`The failure could not be recorded; the run's mark will expire. ${messageOf(error)}`);
    }
  }

  async #failure(): Promise<(index: Index) => Index> {
    const now = this.#failedWrite && (await this.environment.state.read());
    const state = now && now.digest !== this.#failedWrite?.from?.digest ? stateLeft(now) : undefined;
    const entry = newEntry({
      kind: 'failed',
      changed: state !== undefined,
      headline: aborted.aborted ? 'Aborted' : 'Failed',
    });
    return (index) => append(index, { entry, state, since: this.#countAtApply });
  }

  async #renew(needless?: (index: Index) => boolean): Promise<void> {
    const seen = new Date().toISOString();
    const buildName = currentBuild()?.name;
    this.index = await this.environment.history.update((index) => {
      if (this.#phase === 'ending' || this.#phase === 'unmarked' || needless?.(index)) return index;
      const mark = { id: this.#id, seen, applying: this.#phase === 'applying', buildName };
      return withMark({ ...index, engine: this.#engine }, mark);
    });
  }
}
