import { actionOf, isDeferredRead, isMoved, ownsObject } from '../actions.ts';
import { withoutKeys } from '../address.ts';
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
  const following = tally(replacements.flatMap((trail) => trail?.reads ?? []));
  const gap = replacements.some((trail) => trail?.gap);
  // The plan seldom shows which instance of a data source is used, so replacements are counted per block.
  const reads = instances
    .filter(({ resource }) => isDeferredRead(resource))
    .map((instance) => ({ instance, block: withoutKeys(instance.resource.address) }));
  const siblings = tally(reads.map(({ block }) => block));

  return {
    changes: changes.map((instance) => ({
      resource: instance.resource,
      because: [...causes(instance, trailOf), ...notes(instance.resource)],
    })),
    reads: reads
      .map(({ instance, block }) => ({ instance, block, count: following.get(block) ?? 0 }))
      .sort((a, b) => b.count - a.count)
      .map(({ instance, block, count }) => ({
        resource: instance.resource,
        because: [
          ...sentencesOf(trailOf(instance)),
          consequence(count, siblings.get(block) ?? 1, gap),
          ...(count > 0 || gap ? [remedyFor(instance)] : []),
        ],
      })),
  };
}

function tally(names: string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return counts;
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

function consequence(replacements: number, instances: number, gap: boolean): string {
  const follow = `${counted(replacements, 'replacement')} ${replacements === 1 ? 'follows' : 'follow'}`;
  const shared = instances > 1 ? ` from its ${instances} instances` : '';
  const caveat = gap ? ' by the links that the plan shows' : '';
  return `Its values are unknown until the apply, and ${follow}${shared}${caveat}.`;
}
