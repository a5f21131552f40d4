import { actionOf, isDangerous, objectChanges } from './actions.ts';
import { parts } from './address.ts';
import type { Plan } from './plan.ts';

export interface ProtectedChange {
  address: string;
  action: string;
  pattern: string;
}

/** The changes that delete or replace, or may do so, something that a pattern covers. */
export function protectedChanges(plan: Plan, patterns: string[]): ProtectedChange[] {
  return objectChanges(plan).flatMap((resource) => {
    const action = actionOf(resource);
    if (!isDangerous(action)) return [];
    const { address, previous_address: previous } = resource;
    const pattern = patterns.find((text) => covers(text, address) || (previous && covers(text, previous)));
    return pattern === undefined ? [] : [{ address, action, pattern }];
  });
}

/**
 * A pattern may leave out any instance key, and may stop at any module. Every position that the pattern can have
 * reached is tracked at once, so nothing is tried twice.
 */
function covers(text: string, address: string): boolean {
  const pattern = text.trim().replace(/\*+/g, '*');
  let positions = pattern.startsWith('*') ? [0, 1] : [0];
  return parts(address).some(({ name, key }, index) => {
    const withoutKey = advance(pattern, positions, index === 0 ? name : `.${name}`);
    positions = [...withoutKey, ...advance(pattern, withoutKey, key)];
    return positions.includes(pattern.length);
  });
}

function advance(pattern: string, from: number[], text: string): number[] {
  let positions = new Set(from);
  for (let index = 0; index < text.length && positions.size > 0; index++) {
    const next = new Set<number>();
    for (const at of positions) {
      if (pattern[at] !== '*' && pattern[at] !== text[index]) continue;
      const reached = pattern[at] === '*' ? at : at + 1;
      next.add(reached);
      if (pattern[reached] === '*') next.add(reached + 1);
    }
    positions = next;
  }
  return [...positions];
}
