import { actionOf, isDangerous, isDeferredRead, isMoved, isTagChange, ownsObject, safety } from '../actions.ts';
import { withoutKeys } from '../address.ts';
import type { ResourceChange } from '../plan.ts';
import type { Cause, Group, GroupedChange, Value } from '../summary.ts';
import { type Difference, isEmpty } from '../values.ts';
import { counted } from '../wording.ts';
import { Changes, type Evidence, overlap, pathOf } from './changes.ts';
import { UNKNOWN_ARGUMENT_REMEDY } from './reads.ts';
import { ensure, type Instance } from './scope.ts';
import { idOf, isExplained, sentencesOf, Tracer, type Trail } from './trail.ts';

export interface Explained {
  resource: ResourceChange;
  because: string[];
  values: Value[];
}

/** What one set of root causes does to a resource. */
interface Share {
  roots: Trail['roots'];
  values: Value[];
  /** It is why the resource has its action. */
  decides: boolean;
}

/** The causes of every change and of every deferred read. Reads that cause the most replacements come first. */
export function explain(
  instances: Instance[],
  evidence: Evidence,
): { changes: Explained[]; reads: Explained[]; groups: Group[] } {
  const [tracer, questions] = [new Tracer(), new Changes(evidence)];
  const trailOf = (instance: Instance): Trail | undefined => tracer.trace(questions.of(instance));
  const groups = new Map<string, Group>();
  const feedingSecrets = new Set<string>();

  /** Each value goes to its own causes. One that has none goes with the action, or is left out if it only follows. */
  function sharesOf(instance: Instance, action: string): Share[] {
    const own = trailOf(instance)?.roots ?? new Map<string, never>();
    if (action !== 'replace' && action !== 'update') return [{ roots: own, values: [], decides: true }];
    const forcing = questions.forcing(instance);
    const demand = tracer.trace(questions.demandFor(instance));
    const shares: Share[] = demand ? [{ roots: demand.roots, values: [], decides: true }] : [];
    const unexplained: Difference[] = [];
    for (const difference of questions.differences(instance)) {
      const path = pathOf(difference);
      const forces = forcing.some((one) => overlap(one, path));
      const value = forces ? { ...difference.value, forces } : difference.value;
      const roots = tracer.trace(questions.valueOf(instance, path))?.roots;
      // What has drifted in an object that goes anyway is no cause of anything.
      if (action === 'replace' && !forces && roots?.size === 1 && roots.has(`drift ${instance.resource.address}`)) {
        continue;
      }
      if (roots && isExplained(roots)) shares.push({ roots, values: [value], decides: forces || action === 'update' });
      else if (roots || forces || !isConsequence(difference, action)) unexplained.push({ ...difference, value });
      if (difference.sensitive) for (const id of roots?.keys() ?? []) feedingSecrets.add(id);
    }
    const values = unexplained.map(({ value }) => value);
    const deciding = shares.find(({ decides }) => decides);
    if (!deciding) return [{ roots: own, values, decides: true }, ...shares];
    // An update's other values are not put down to a cause that does not lead to them, if the configuration sets them.
    const isSet = ({ steps }: Difference): boolean =>
      action === 'update' && !!instance.scope.argument(instance.name, String(steps[0]));
    const apart = unexplained.filter(isSet).map(({ value }) => value);
    deciding.values.push(...values.filter((value) => !apart.includes(value)));
    const unknown = new Map([[idOf(questions.unknown), { cause: questions.unknown }]]);
    return apart.length > 0 ? [...shares, { roots: unknown, values: apart, decides: true }] : shares;
  }

  const changes = instances
    .filter(({ resource }) => ownsObject(resource) && actionOf(resource) !== 'no-op')
    .map((instance): Explained => {
      const { resource } = instance;
      const action = actionOf(resource);
      const shares = ['move', 'import', 'forget'].includes(action) ? [] : sharesOf(instance, action);
      for (const [key, same] of byCauses(shares)) {
        const causes = [...(same[0]?.roots.values() ?? [])].map(({ cause }) => cause);
        ensure(groups, key, () => ({ causes, changes: [] })).changes.push(grouped(resource.address, action, same));
      }
      const because = [...sentencesFor(instance, trailOf, evidence), ...notes(resource)];
      return { resource, because, values: forcingFirst(shares.flatMap(({ values }) => values)) };
    });

  // What goes into a sensitive value is not shown, even if nobody declared it sensitive.
  const shown = (cause: Cause): Cause => ({
    ...cause,
    ...(cause.kind === 'variable' && feedingSecrets.has(idOf(cause)) && { values: undefined }),
    ...(cause.behind && { behind: [...new Map(cause.behind.map((one) => [idOf(one), shown(one)])).values()] }),
  });
  return {
    changes,
    reads: explainReads(instances, trailOf),
    groups: ordered(joined([...groups.values()])).map((group) => ({ ...group, causes: group.causes.map(shown) })),
  };
}

/** A new object has a new ID, and none of the zeros that the provider wrote for arguments that are not set. */
function isConsequence({ unknown, before, after }: Difference, action: string): boolean {
  const isUnset = (value: Difference['before']): boolean => isEmpty(value) || value === false || value === 0;
  return unknown || (action === 'replace' && isUnset(before) && isUnset(after));
}

function forcingFirst(values: Value[]): Value[] {
  return values.sort((a, b) => Number(b.forces ?? false) - Number(a.forces ?? false));
}

function byCauses(shares: Share[]): Map<string, Share[]> {
  const sets = new Map<string, Share[]>();
  for (const share of shares) ensure(sets, [...share.roots.keys()].sort().join('\n'), () => []).push(share);
  return sets;
}

function grouped(address: string, action: string, shares: Share[]): GroupedChange {
  const values = forcingFirst(shares.flatMap((share) => share.values));
  const deciding = shares.filter(({ decides }) => decides);
  const links = (deciding.length > 0 ? deciding : shares).map(
    ({ roots }) => [...roots.values()].find(({ through }) => through)?.through,
  );
  // One forcing value that comes through another resource is enough to replace it. An update shows its own values.
  const through = action === 'update' && links.includes(undefined) ? undefined : links.find(Boolean);
  return {
    address,
    action,
    ...(values.length > 0 && { values }),
    ...(through && { through }),
    ...(deciding.length === 0 && { incidental: true }),
  };
}

/** Edits that change the very same resources, such as a rule's port and its range, are read together. */
function joined(groups: Group[]): Group[] {
  const byMembers = new Map<string, Group>();
  for (const [position, group] of groups.entries()) {
    const { causes, changes } = group;
    const isEdit = causes.every(({ kind }) => kind === 'expression' || kind === 'variable') && !onlyTags(group);
    const members = changes.map(({ address, action, incidental }) => [address, action, incidental]);
    const first = ensure(byMembers, isEdit ? JSON.stringify(members) : String(position), () => group);
    if (first === group) continue;
    first.causes = [...new Map([...first.causes, ...causes].map((cause) => [idOf(cause), cause])).values()];
    first.changes = first.changes.map(({ through, ...change }, at) => {
      const values = forcingFirst([...(change.values ?? []), ...(changes[at]?.values ?? [])]);
      return { ...change, ...(values.length > 0 && { values }), ...(changes[at]?.through && through && { through }) };
    });
  }
  return [...byMembers.values()];
}

function onlyTags({ changes }: Group): boolean {
  return changes.every(isTagChange);
}

/** Tags come last. Among groups that are as dangerous, drift comes first, an unknown cause last, and else the larger. */
function ordered(groups: Group[]): Group[] {
  const rankOf = (change: GroupedChange): number => {
    if (isTagChange(change)) return safety('no-op');
    return safety(change.incidental ? 'update' : change.action);
  };
  const ranked = groups.map((group) => {
    const changes = group.changes.toSorted((a, b) => rankOf(a) - rankOf(b));
    const worst = rankOf(changes[0] as GroupedChange);
    const dangerous = changes.filter(({ action, incidental }) => isDangerous(action) && !incidental).length;
    const has = (wanted: Cause['kind']): number => Number(group.causes.some(({ kind }) => kind === wanted));
    return {
      group: { ...group, changes },
      order: [Math.min(worst, 0), -dangerous, worst, has('unknown') - has('drift'), -changes.length],
    };
  });
  ranked.sort((a, b) => a.order.map((value, at) => value - (b.order[at] ?? 0)).find(Boolean) ?? 0);
  return ranked.map(({ group }) => group);
}

/** A deletion or replacement gets its whole trail. Others get the first sentence, where it says more than the action. */
function sentencesFor(
  instance: Instance,
  trailOf: (one: Instance) => Trail | undefined,
  { drift }: Evidence,
): string[] {
  const { resource } = instance;
  const action = actionOf(resource);
  if (action === 'replace' || (action === 'delete' && resource.action_reason)) return sentencesOf(trailOf(instance));
  const isTelling =
    action === 'update' ||
    action === 'forget' ||
    !!resource.deposed ||
    (action === 'create' && drift.has(resource.address));
  return isTelling ? sentencesOf(trailOf(instance)).slice(0, 1) : [];
}

function notes(resource: ResourceChange): string[] {
  return [
    ...(isMoved(resource) ? [`It moves from ${resource.previous_address ?? ''}.`] : []),
    ...(resource.change.importing && actionOf(resource) !== 'import' ? ['It is imported first.'] : []),
  ];
}

/** It is seldom known which instance of a data source is used, so replacements are counted per block. */
function explainReads(instances: Instance[], trailOf: (instance: Instance) => Trail | undefined): Explained[] {
  const replacements = instances.filter(({ resource }) => actionOf(resource) === 'replace');
  const following = tally(replacements.flatMap((instance) => trailOf(instance)?.reads ?? []));
  const reads = instances
    .filter(({ resource }) => isDeferredRead(resource))
    .map((instance) => ({ instance, block: withoutKeys(instance.resource.address) }));
  const siblings = tally(reads.map(({ block }) => block));
  return reads
    .map((read) => ({ ...read, count: following.get(read.block) ?? 0 }))
    .sort((a, b) => b.count - a.count)
    .map(({ instance, block, count }) => {
      const trail = trailOf(instance);
      const remedy = trail?.roots.get(`read ${block}`)?.cause.remedy ?? UNKNOWN_ARGUMENT_REMEDY;
      const because = [
        ...sentencesOf(trail),
        consequence(count, siblings.get(block) ?? 1),
        ...(count > 0 ? [remedy] : []),
      ];
      return { resource: instance.resource, because, values: [] };
    });
}

function tally(names: string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return counts;
}

function consequence(replacements: number, instances: number): string {
  const follow = `${counted(replacements, 'replacement')} ${replacements === 1 ? 'follows' : 'follow'}`;
  return `Its values are unknown until the apply, and ${follow}${instances > 1 ? ` from its ${instances} instances` : ''}.`;
}
