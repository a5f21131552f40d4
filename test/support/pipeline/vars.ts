import type { Keys } from './config.ts';

/** Fills in `((name.field))` from `vars`, and `((.:name.field))` from a build's `locals`. */
export function interpolate<T>(value: T, vars: Keys, locals: Keys = {}): T {
  const lookUp = (reference: string) => {
    const path = reference.replace(/^\.:/, '').split('.');
    const scope = reference.startsWith('.:') ? locals : vars;
    const found = path.reduce<unknown>((parent, field) => (parent as Keys | undefined)?.[field], scope);
    if (found === undefined) throw new Error(`Undefined var ((${reference}))`);
    return found;
  };
  const fill = (item: unknown): unknown => {
    if (Array.isArray(item)) return item.map(fill);
    if (item && typeof item === 'object') return Object.fromEntries(Object.entries(item).map(([k, v]) => [k, fill(v)]));
    if (typeof item !== 'string') return item;
    // A var that stands alone keeps its type.
    const whole = /^\(\(([\w.:/-]+)\)\)$/.exec(item);
    return whole ? lookUp(whole[1]!) : item.replace(/\(\(([\w.:/-]+)\)\)/g, (_, name) => String(lookUp(name)));
  };
  return fill(value) as T;
}
