import { isObject, type Json, type JsonObject } from '../../formats/json.ts';
import type { Findings, Path } from '../findings.ts';
import type { Place } from './places.ts';
import { isTrue, misspelt, paraphrased } from './spelling.ts';

export interface Surroundings {
  /** The map that holds the key, and where that lies. */
  map: JsonObject;
  path: Path;
  /** The keys of its schema. */
  names: readonly string[];
  place: Place;
}

const MOVE = "belongs directly under a put's `params`. Move it there.";

export function isUnset(value: Json | undefined): value is null | undefined | '' {
  return value === undefined || value === null || value === '';
}

/** Reports a key that the schema lacks. It is refused where ignoring it could do harm. */
export function judgeStrayKey(key: string, around: Surroundings, findings: Findings): void {
  const { map, names, place } = around;
  const value = map[key] ?? null;
  const name = key.toLowerCase();
  const path = [...around.path, key];
  if (place.ignored.includes(name)) return;
  const refusal = place.misplaced.includes(name) ? MOVE : place.retired?.get(name);
  if (refusal) {
    if (!isUnset(value)) findings.refuse(path, refusal);
    return;
  }
  const home = place.elsewhere.find(([, keys]) => keys.includes(name))?.[0];
  if (home) {
    findings.unknownKey(path, `It belongs in ${home}.`);
    return;
  }

  const valid = [...names, ...place.ignored];
  const harmless = place.elsewhere.flatMap(([, keys]) => keys);
  // A backend has `region` where `storage` has `region_name`.
  const longer = valid.find((other) => name === 'region' && other === 'region_name');
  const meant = longer ?? misspelt(key, [...valid, ...place.misplaced, ...harmless]) ?? paraphrased(key, value);
  if (meant && place.guarded.includes(meant)) {
    const where = valid.includes(meant) ? '' : " in a put's `params`";
    findings.refuse(path, `is not a known key. Did you mean \`${meant}\`${where}?`);
    findings.skip([...around.path, meant]);
    return;
  }
  const buried = place.guarded.includes('plan_run') ? buriedSafetyKey(value, map) : undefined;
  if (buried) findings.refuse([...path, ...buried], MOVE);
  else if (!isUnset(value)) {
    findings.unknownKey(path, meant ? `Did you mean \`${meant}\`?` : 'Remove it, or look it up in the reference.');
  }
}

/** A safety key below an unknown one, as in `parms: {plan_only: true}`, unless `outer` says the same. */
function buriedSafetyKey(value: Json, outer: JsonObject): Path | undefined {
  if (!isObject(value)) return undefined;
  for (const [key, inner] of Object.entries(value)) {
    const name = misspelt(key, ['plan_only', 'plan_run', 'action', 'protect']);
    const asks = name === 'action' ? inner === 'destroy' : name === 'protect' ? Array.isArray(inner) : isTrue(inner);
    if (name && asks && outer[name] !== inner) return [key];
    const deeper = buriedSafetyKey(inner, outer);
    if (deeper) return [key, ...deeper];
  }
  return undefined;
}
