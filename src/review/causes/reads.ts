import { ownsObject } from '../actions.ts';
import { within, withoutKeys } from '../address.ts';
import { isUnknown, keysOf, narrow } from '../attributes.ts';
import type { BlockConfig } from '../plan.ts';
import { listed } from '../wording.ts';
import { changeOf } from './changes.ts';
import { follow, type Search } from './modules.ts';
import { parseReference, referencesIn, type Reference } from './references.ts';
import type { Instance, Scope } from './scope.ts';
import type { Step, Suspect } from './trail.ts';
import { argumentOf } from './values.ts';

const pending: Search = { wanted: 'pending', atResource };

/** Why a data source is read only at apply time. */
export function deferredRead(instance: Instance): Step {
  const { resource, scope, config } = instance;
  const fact = `${resource.address} is read only at apply time`;
  const unknown = unknownArguments(instance);
  if (unknown.length > 0) {
    return {
      read: withoutKeys(resource.address),
      causes: unknown.map((name) => argumentOf(instance, [name])),
      say: (names) => `${fact}: it waits for the value of ${listed(names)}.`,
    };
  }
  // The engine treats a data source's direct reference to a resource like depends_on.
  const direct = referencesIn(config.expressions).map(({ name }) => pendingInstances(scope, name));
  return {
    read: withoutKeys(resource.address),
    causes: [...dependsOn(scope, config), ...direct, ...ofCallers(scope)],
    say: (names) =>
      names.length > 0
        ? `${fact}: it depends on ${listed(names)}, and so waits for a pending change.`
        : `${fact}; the plan does not show what it waits for.`,
  };
}

export function remedyFor(instance: Instance): string {
  return unknownArguments(instance).length > 0 || instance.resource.action_reason === 'read_because_config_unknown'
    ? 'Remedy: give the data source arguments that are known when planning, or use the attributes of the resource itself.'
    : 'Remedy: remove the depends_on from the data source or its module, and pass any resource attribute that it uses ' +
        'through a local value; or first apply what it waits for, with the targets param.';
}

function unknownArguments({ resource, config }: Instance): string[] {
  if (resource.action_reason === 'read_because_dependency_pending') return [];
  return keysOf(config.expressions).filter((name) => isUnknown(narrow(resource.change, [name])));
}

function isPending({ resource }: Instance): boolean {
  return ownsObject(resource) && resource.change.actions.join() !== 'no-op';
}

function dependsOn(scope: Scope, block: BlockConfig): Suspect[] {
  return (block.depends_on ?? []).map(parseReference).flatMap((reference) => {
    if (reference.kind !== 'module') return follow(pending, scope, block, [reference]);
    const name = within(scope.path, reference.name + reference.key);
    const step = (): Step => ({ causes: scope.modulesAt(reference).map(contents) });
    return [{ key: `depends_on ${name}`, name, step }];
  });
}

/** A module's depends_on holds for every data source in it. */
function ofCallers({ path, caller }: Scope): Suspect[] {
  if (!caller) return [];
  const own = dependsOn(caller.scope, caller.call);
  return [
    ...own.map((cause) => ({ ...cause, name: `${cause.name} (by ${path}'s depends_on)` })),
    ...ofCallers(caller.scope),
  ];
}

function contents(scope: Scope): Suspect {
  const step = (): Step => ({
    causes: [
      ...scope.instances.filter(isPending).map(changeOf),
      ...[...scope.modules.values()].flatMap((instances) => [...instances.values()].map(contents)),
    ],
  });
  return { key: `contents ${scope.path}`, name: scope.path, step };
}

/** A dependency is on a resource as a whole, whichever instance it names. */
function pendingInstances(scope: Scope, resource: string): Suspect {
  const name = within(scope.path, resource);
  const step = (): Step => ({ causes: scope.resourcesAt({ name: resource, key: '' }).filter(isPending).map(changeOf) });
  return { key: `instances ${name}`, name, step };
}

/** depends_on also waits for all that its target depends on. */
function atResource(scope: Scope, reference: Reference): Step {
  const own = pendingInstances(scope, reference.name);
  const block = scope.block(reference.name) ?? {};
  const step = (): Step => {
    const used = [block.expressions, block.count_expression, block.for_each_expression];
    const references = used.flatMap((expression) => referencesIn(expression));
    return {
      causes: [...dependsOn(scope, block), ...follow(pending, scope, block, references)],
      say: (names) => `${own.name} depends on ${listed(names)}.`,
    };
  };
  return { causes: [own, { key: `dependencies ${own.name}`, name: own.name, step }] };
}
