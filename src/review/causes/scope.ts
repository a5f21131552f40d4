import { parts, within, type Part } from '../address.ts';
import type { BlockConfig, ModuleConfig, Plan, ResourceChange } from '../plan.ts';

/** A resource's instance, with the block that declares it. */
export interface Instance {
  resource: ResourceChange;
  scope: Scope;
  config: BlockConfig;
  drift: ResourceChange | undefined;
}

const blockIndexes = new WeakMap<ModuleConfig, Map<string, BlockConfig>>();

/** One instance of a module: what its references can name. */
export class Scope {
  /** By name (`aws_db.x`, `module.db`), then by instance key. */
  readonly resources = new Map<string, Map<string, Instance>>();
  readonly modules = new Map<string, Map<string, Scope>>();
  /** The resources of `resources` and the deposed objects, which no reference can name. */
  readonly instances: Instance[] = [];

  constructor(
    readonly path: string,
    readonly config: ModuleConfig,
    readonly caller?: { scope: Scope; call: BlockConfig },
  ) {}

  block(name: string): BlockConfig | undefined {
    const blocks = ensure(blockIndexes, this.config, () => {
      return new Map(this.config.resources?.map((block) => [block.address, block]));
    });
    return blocks.get(name);
  }

  module({ name, key }: Part): Scope {
    const instances = ensure(this.modules, name, () => new Map<string, Scope>());
    return ensure(instances, key, () => {
      const call = this.config.module_calls?.[name.slice('module.'.length)] ?? {};
      return new Scope(within(this.path, name + key), call.module ?? {}, { scope: this, call });
    });
  }

  /** The plan lists no instance of a module that has no resources, so one without a key stands for them. */
  modulesAt(part: Part): Scope[] {
    const instances = part.key ? undefined : this.modules.get(part.name);
    return instances ? [...instances.values()] : [this.module(part)];
  }

  resourcesAt({ name, key }: Part): Instance[] {
    const instances = this.resources.get(name);
    const exact = instances?.get(key);
    if (exact) return [exact];
    return key ? [] : [...(instances?.values() ?? [])];
  }
}

/** Places each of the plan's changes in its module. */
export function instancesOf(plan: Plan): Instance[] {
  const root = new Scope('', plan.configuration?.root_module ?? {});
  const drift = new Map(plan.resource_drift?.map((resource) => [resource.address, resource]));
  return (plan.resource_changes ?? []).map((resource) => {
    const modules = parts(resource.address);
    const { name, key } = modules.pop() ?? { name: '', key: '' };
    const scope = modules.reduce((outer, part) => outer.module(part), root);
    const instance = { resource, scope, config: scope.block(name) ?? {}, drift: drift.get(resource.address) };
    scope.instances.push(instance);
    if (!resource.deposed) ensure(scope.resources, name, () => new Map<string, Instance>()).set(key, instance);
    return instance;
  });
}

function ensure<K, V>(map: { get(key: K): V | undefined; set(key: K, value: V): unknown }, key: K, make: () => V): V {
  const value = map.get(key) ?? make();
  map.set(key, value);
  return value;
}
