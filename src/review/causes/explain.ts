import { actionOf, isDeferredRead, isMoved, ownsObject } from '../actions.ts';
import type { Plan, ResourceChange } from '../plan.ts';
import { counted } from '../wording.ts';
import { changeOf } from './changes.ts';
import { remedyFor } from './reads.ts';
import { instancesOf, type Instance } from './scope.ts';
import { sentencesOf, Tracer, type Trail } from './trail.ts';

export interface Explained {
  resource: ResourceChange;
  because: string[];
}

/** The causes of every change and of every deferred read. Reads that cause the most replacements come first. */
export function explain(plan: Plan): { changes: Explained[]; reads: Explained[] } {
  const instances = instancesOf(plan);
  const tracer = new Tracer();
  const trailOf = (instance: Instance): Trail | undefined => tracer.trace(changeOf(instance));
  const changes = instances.filter(({ resource }) => ownsObject(resource) && actionOf(resource) !== 'no-op');

  const replacements = changes.filter(({ resource }) => actionOf(resource) === 'replace').map(trailOf);
  const following = new Map<string, number>();
  for (const read of replacements.flatMap((trail) => trail?.reads ?? [])) {
    following.set(read, (following.get(read) ?? 0) + 1);
  }
  const exact = !replacements.some((trail) => trail?.moreReads);

  return {
    changes: changes.map((instance) => ({
      resource: instance.resource,
      because: [...causes(instance, trailOf), ...notes(instance.resource)],
    })),
    reads: instances
      .filter(({ resource }) => isDeferredRead(resource))
      .map((instance) => ({ instance, count: following.get(instance.resource.address) ?? 0 }))
      .sort((a, b) => b.count - a.count)
      .map(({ instance, count }) => ({
        resource: instance.resource,
        because: [...sentencesOf(trailOf(instance)), ...consequences(instance, count, exact)],
      })),
  };
}

/** A replacement gets its whole trail. Other changes get the first sentence, where it says more than the action. */
function causes(instance: Instance, trailOf: (instance: Instance) => Trail | undefined): string[] {
  const { resource, drift } = instance;
  const action = actionOf(resource);
  if (action === 'replace') return sentencesOf(trailOf(instance));
  const telling =
    action === 'update' ||
    action === 'forget' ||
    resource.deposed !== undefined ||
    (action === 'delete' && resource.action_reason !== undefined) ||
    (action === 'create' && drift !== undefined);
  return telling ? sentencesOf(trailOf(instance)).slice(0, 1) : [];
}

function notes(resource: ResourceChange): string[] {
  return [
    ...(isMoved(resource) ? [`It moves from ${resource.previous_address ?? ''}.`] : []),
    ...(resource.change.importing && actionOf(resource) !== 'import' ? ['It is imported first.'] : []),
  ];
}

function consequences(read: Instance, replacements: number, exact: boolean): string[] {
  if (replacements === 0) return [];
  const count = `${exact ? '' : 'at least '}${counted(replacements, 'replacement')}`;
  return [
    `Its values are unknown until then, and ${count} ${replacements > 1 ? 'follow' : 'follows'}.`,
    remedyFor(read),
  ];
}
