import type { Json } from '../formats/json.ts';

/** The content of summary.json. Each `because` is a list of sentences, from the nearest cause to the root. */
export interface Summary {
  changed: boolean;
  counts: Record<'add' | 'change' | 'destroy' | 'replace' | 'import' | 'move' | 'forget', number>;
  /** `action` is one of `knownActions`, or the engine's own words joined by `+`. */
  resources: { address: string; action: string; because: string[] }[];
  deferred_reads: { address: string; because: string[] }[];
  /** `action` is `create`, `update`, `delete` or `no-op`. */
  outputs: { name: string; action: string; known: boolean; value?: Json }[];
  /** What was changed outside Terraform. */
  drift: { address: string; action: string }[];
  warnings: string[];
}

export function emptySummary(changed: boolean, warnings: string[]): Summary {
  return {
    changed,
    counts: { add: 0, change: 0, destroy: 0, replace: 0, import: 0, move: 0, forget: 0 },
    resources: [],
    deferred_reads: [],
    outputs: [],
    drift: [],
    warnings,
  };
}
