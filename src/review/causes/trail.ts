import { withoutKeys } from '../address.ts';
import type { Cause, Link } from '../summary.ts';
import { counted, placeOf } from '../wording.ts';

/** Something that may explain a change. */
export interface Suspect {
  /** The same for the same question, which is then answered once. */
  key: string;
  /** What a sentence calls it. Empty if the next sentence says it all. */
  name: string;
  step: () => Step;
}

/** A step explains something if it has a root, or if one of its suspects does. */
export interface Step {
  suspects?: Suspect[];
  /** Is taken instead, if this step explains nothing. */
  otherwise?: () => Step;
  /** Gets the names of the suspects that hold. The sentences go on with the first. */
  say?: (names: string[]) => string | undefined;
  /** The trail ends here. It gets the names of the suspects that hold, and their roots, which it stands for. */
  root?: (names: string[], behind: Cause[]) => Cause;
  /** The step passes through a resource that changes. */
  link?: Link;
  /** The data source's block, if the step is a read at apply time. */
  read?: string;
}

export interface Root {
  cause: Cause;
  through?: Link;
}

export interface Trail {
  /** By `idOf`. */
  roots: Map<string, Root>;
  /** The nearest sentences, then those at the root; `skipped` counts the ones between. */
  sentences: string[];
  skipped: number;
  /** Deferred reads among all the causes, nearest first. */
  reads: string[];
}

// These bounds keep time and size linear, however long a chain is and however many chains meet.
const NEAREST = 6;
const AT_ROOT = 4;
const MOST_READS = 32;
const MOST_ROOTS = 32;

export function idOf({ kind, name, what }: Cause): string {
  return `${kind} ${name || what}`;
}

/** A root cause, as the last suspect of a trail. */
export function rootSuspect(cause: Cause): Suspect {
  const place = cause.kind === 'file' ? undefined : placeOf(cause);
  const sentence = `${[cause.name, cause.what].filter(Boolean).join(' ')}${place ? ` (${place})` : ''}.`;
  return { key: `root ${idOf(cause)}`, name: '', step: () => ({ root: () => cause, say: () => sentence }) };
}

/** Follows suspects to their roots. It keeps its own stack, as a chain can be as long as the plan. */
export class Tracer {
  readonly #trails = new Map<string, Trail | undefined>();

  trace(start: Suspect): Trail | undefined {
    const stack: { suspect: Suspect; step?: Step }[] = [{ suspect: start }];
    const take = (suspect: Suspect, step: Step): void => {
      stack.push({ suspect, step });
      for (const next of step.suspects ?? []) stack.push({ suspect: next });
    };
    for (let top; (top = stack.pop());) {
      const { suspect, step } = top;
      if (step) {
        const trail = this.#join(step);
        if (!trail && step.otherwise) take(suspect, step.otherwise());
        else this.#trails.set(suspect.key, trail);
      } else if (!this.#trails.has(suspect.key)) {
        // Until it is answered it explains nothing, which ends a cycle.
        this.#trails.set(suspect.key, undefined);
        take(suspect, suspect.step());
      }
    }
    return this.#trails.get(start.key);
  }

  #join(step: Step): Trail | undefined {
    const holding = (step.suspects ?? []).flatMap(({ key, name }) => {
      const trail = this.#trails.get(key);
      return trail ? [{ name, trail }] : [];
    });
    if (holding.length === 0 && !step.root) return undefined;
    // A trail that reaches a cause goes before one that ends early. A deferred read is what a reader expects least.
    const rank = ({ roots, reads }: Trail): number => (isExplained(roots) ? 2 : 0) + Math.sign(reads.length);
    holding.sort((a, b) => rank(b.trail) - rank(a.trail));
    const names = [...new Set(holding.map(({ name }) => name).filter(Boolean))];
    const next = holding[0]?.trail;
    const sentence = step.say?.(names);
    if (next && holding.length === 1 && !sentence && !step.root && !step.link && !step.read) return next;

    const sentences = [...(sentence ? [sentence] : []), ...(next?.sentences ?? [])];
    const dropped = sentences.length > NEAREST + AT_ROOT ? sentences.splice(NEAREST, 1).length : 0;
    const reads = new Set([...(step.read ? [step.read] : []), ...holding.flatMap(({ trail }) => trail.reads)]);
    let roots = mergedRoots(
      holding.map(({ trail }) => trail),
      step.link,
    );
    if (step.root) {
      const cause = step.root(
        names,
        [...roots.values()].map((root) => root.cause),
      );
      roots = new Map([[idOf(cause), { cause }]]);
    }
    return { roots, sentences, skipped: (next?.skipped ?? 0) + dropped, reads: [...reads].slice(0, MOST_READS) };
  }
}

export function isExplained(roots: Trail['roots']): boolean {
  return [...roots.values()].some(({ cause }) => cause.kind !== 'unknown');
}

/** Each root keeps the link that is nearest to it. That a trail ends early is not worth saying beside a cause. */
function mergedRoots(trails: Trail[], link: Link | undefined): Trail['roots'] {
  const explained = trails.filter(({ roots }) => isExplained(roots));
  const merged: Trail['roots'] = new Map();
  for (const { roots } of explained.length > 0 ? explained : trails) {
    for (const [id, { cause, through }] of roots) {
      if (merged.get(id)?.through || (merged.size >= MOST_ROOTS && !merged.has(id))) continue;
      const isItself = cause.kind === 'read' && link && cause.name === withoutKeys(link.address);
      merged.set(id, { cause, through: through ?? (isItself ? undefined : link) });
    }
  }
  return merged;
}

export function sentencesOf(trail: Trail | undefined): string[] {
  if (!trail?.skipped) return trail?.sentences ?? [];
  const unnamed = trail.reads.find((read) => !trail.sentences.some((sentence) => sentence.startsWith(read)));
  const read = unnamed ? ` Among the causes is ${unnamed}, which is read only at apply time.` : '';
  return trail.sentences.toSpliced(NEAREST, 0, `Left out here: ${counted(trail.skipped, 'step')}.${read}`);
}
