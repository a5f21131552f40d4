import { join } from 'node:path';
import { scratchDir } from './scratch.ts';

/** Variables under which a step's clock is off by this many seconds. The engine's stays right. */
export function skewedClock(seconds: number): Record<string, string> {
  const script = `const Real = Date;
const now = () => Real.now() + ${seconds * 1000};
globalThis.Date = new Proxy(Real, {
  construct: (_, args, target) => Reflect.construct(Real, args.length > 0 ? args : [now()], target),
  get: (_, key) => (key === 'now' ? now : Real[key]),
});`;
  return { NODE_OPTIONS: `--require "${join(scratchDir('clock', { 'clock.cjs': script }), 'clock.cjs')}"` };
}
