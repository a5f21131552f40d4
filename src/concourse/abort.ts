import { Failure } from '../failure.ts';

const controller = new AbortController();

/** Fires once, however many signals arrive. */
export const aborted: AbortSignal = controller.signal;

export function abort(): void {
  controller.abort();
}

export function stopIfAborted(): void {
  if (aborted.aborted) throw new Failure('The step was aborted.');
}
