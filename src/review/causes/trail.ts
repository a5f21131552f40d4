import { counted } from '../wording.ts';

/** How well the plan supports a cause. Of several causes, only the best supported are named. */
export const evidence = { possible: 1, hidden: 2, shown: 3 } as const;

/** Something in the plan that may explain a change. `step` gives nothing if it does not. */
export interface Suspect {
  /** The same for the same question, which is then answered once. */
  key: string;
  /** What a sentence calls it. */
  name: string;
  step: () => Step | undefined;
}

export interface Step {
  causes?: Suspect[];
  /** Gets the names of the causes that hold. The trail goes on with the first. */
  say?: (names: string[]) => string | undefined;
  /** Without it, the step only passes a value on, and holds as well as its best cause does. */
  evidence?: number;
  /** The data source's block, if the step is a read at apply time. */
  read?: string;
  /** The plan does not show which of the causes is used. */
  alternatives?: boolean;
  /** The plan hides causes of this step, and a deferred read may be among them. */
  gap?: boolean;
}

export interface Trail {
  evidence: number;
  /** The nearest sentences, then those at the root; `skipped` counts the ones between. */
  sentences: string[];
  skipped: number;
  /** Deferred reads among all the causes, nearest first; `gap` if there may be others. */
  reads: string[];
  gap: boolean;
}

// These bounds keep time and size linear, however long a chain is and however many chains meet.
const NEAREST = 6;
const ROOT = 4;
const READS = 32;

/** Follows suspects to their roots. It keeps its own stack, as a chain can be as long as the plan. */
export class Tracer {
  readonly #trails = new Map<string, Trail | undefined>();

  trace(start: Suspect): Trail | undefined {
    const stack: { suspect: Suspect; step?: Step }[] = [{ suspect: start }];
    for (let top; (top = stack.pop());) {
      const { suspect } = top;
      if (top.step) {
        this.#trails.set(suspect.key, this.#join(top.step));
      } else if (!this.#trails.has(suspect.key)) {
        // Until it is answered it explains nothing, which ends a cycle.
        this.#trails.set(suspect.key, undefined);
        const step = suspect.step();
        if (step) stack.push({ suspect, step });
        for (const cause of step?.causes ?? []) stack.push({ suspect: cause });
      }
    }
    return this.#trails.get(start.key);
  }

  #join(step: Step): Trail | undefined {
    const holding = (step.causes ?? []).flatMap(({ key, name }) => {
      const trail = this.#trails.get(key);
      return trail ? [{ name, trail }] : [];
    });
    const best = holding.reduce((most, { trail }) => Math.max(most, trail.evidence), 0);
    if (!step.evidence && !best) return undefined;
    // A deferred read is the cause that a reader expects least, so it goes first.
    const causes = holding
      .filter(({ trail }) => trail.evidence === best)
      .sort((a, b) => Math.sign(b.trail.reads.length) - Math.sign(a.trail.reads.length));
    const next = causes[0]?.trail;
    const sentence = step.say?.([...new Set(causes.map(({ name }) => name))]);
    const sentences = [...(sentence ? [sentence] : []), ...(next?.sentences ?? [])];
    const dropped = sentences.length > NEAREST + ROOT ? sentences.splice(NEAREST, 1).length : 0;
    const all = [...new Set([...(step.read ? [step.read] : []), ...causes.flatMap(({ trail }) => trail.reads)])];
    const certain = step.alternatives
      ? next?.reads.filter((read) => causes.every(({ trail }) => trail.reads.includes(read)))
      : all;
    const reads = certain?.slice(0, READS) ?? [];
    return {
      evidence: step.evidence ?? best,
      sentences,
      skipped: (next?.skipped ?? 0) + dropped,
      reads,
      gap: step.gap === true || reads.length < all.length || holding.some(({ trail }) => trail.gap),
    };
  }
}

export function sentencesOf(trail: Trail | undefined): string[] {
  if (!trail?.skipped) return trail?.sentences ?? [];
  const unnamed = trail.reads.find((read) => !trail.sentences.some((sentence) => sentence.startsWith(read)));
  const read = unnamed ? ` Among the causes is ${unnamed}, which is read only at apply time.` : '';
  return trail.sentences.toSpliced(NEAREST, 0, `Left out here: ${counted(trail.skipped, 'step')}.${read}`);
}
