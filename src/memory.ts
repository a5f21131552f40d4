import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const MB = 1024 * 1024;
let collect: (() => void) | undefined;
let worthwhile = 100 * MB;

/**
 * Call this after a large text has been converted. On a large worker V8 would let hundreds of megabytes of dead copies
 * pile up first, and they count against the container while the engine runs. It does nothing in a step of ordinary size.
 */
export function freeMemory(): void {
  if (process.memoryUsage.rss() < worthwhile) return;
  setFlagsFromString('--expose-gc');
  (collect ??= runInNewContext('gc') as () => void)();
  worthwhile = Math.max(100 * MB, 1.1 * process.memoryUsage.rss());
}
