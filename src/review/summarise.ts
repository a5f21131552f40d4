import { actionOf, isMoved, objectChanges, ownsObject, safety } from './actions.ts';
import { explain } from './causes/explain.ts';
import { summariseOutputs, type StateOutputs } from './outputs.ts';
import type { Plan, ResourceChange } from './plan.ts';
import type { Summary } from './summary.ts';
import { allWarnings } from './warnings.ts';

export interface SummaryContext {
  /** The engine's warning diagnostics, each as "summary: detail". */
  warnings: string[];
  outputsBefore: StateOutputs;
  /** Takes known secrets out of a text. */
  mask: (text: string) => string;
}

export function summarise(plan: Plan, { warnings, outputsBefore, mask }: SummaryContext): Summary {
  const changes = objectChanges(plan);
  const causes = explain(plan);
  const outputs = summariseOutputs(plan, outputsBefore, mask);
  return {
    changed: changes.length > 0 || outputs.some(({ action }) => action !== 'no-op'),
    counts: count(changes),
    resources: causes.changes
      .map(({ resource, because }) => ({
        address: mask(resource.address),
        action: actionOf(resource),
        because: because.map(mask),
      }))
      .sort((a, b) => safety(a.action) - safety(b.action)),
    deferred_reads: causes.reads.map(({ resource, because }) => ({
      address: mask(resource.address),
      because: because.map(mask),
    })),
    outputs,
    drift: (plan.resource_drift ?? [])
      .filter((resource) => ownsObject(resource) && resource.change.actions.join() !== 'no-op')
      .map((resource) => ({ address: mask(resource.address), action: actionOf(resource) })),
    warnings: allWarnings(plan, warnings, mask),
  };
}

/** An import or a move also counts under whatever else happens to the object. */
function count(changes: ResourceChange[]): Summary['counts'] {
  const actions = changes.map(actionOf);
  const total = (wanted: string): number => actions.filter((action) => action === wanted).length;
  return {
    add: total('create'),
    change: total('update'),
    destroy: total('delete'),
    replace: total('replace'),
    import: changes.filter(({ change }) => change.importing).length,
    move: changes.filter(isMoved).length,
    forget: total('forget'),
  };
}
