import type { Version } from '../step.ts';
import type { Build } from './build.ts';
import type { Get, Job } from './config.ts';
import type { History } from './history.ts';
import { identity, same } from './identity.ts';
import { getsOf, resourceOf } from './structure.ts';

/** Concourse promises no order among a build's outputs. */
export type OutputOrder = 'put' | 'reversed' | 'hash';

export interface Past {
  /** Oldest first. */
  builds: Build[];
  historyOf(resource: string): History;
  /** The version that `fly pin-resource` chose. */
  pinOf(resource: string): Version | undefined;
  outputOrder: OutputOrder;
}

/** The version for each `get` of a job, by the step's name. Undefined if one of them has none. */
export function chooseInputs(job: Job, past: Past): Build['inputs'] | undefined {
  const gets = getsOf(job);
  const upstream = [...new Set(gets.flatMap(({ passed }) => passed))];
  // Steps that name the same job take their versions from the same build of it.
  for (const builds of combinations(upstream, past)) {
    const inputs = gets.flatMap((get) => {
      const version = get.passed.length > 0 ? fromBuilds(get, builds, past) : fromHistory(get, job, past);
      return version ? [{ name: get.get, resource: resourceOf(get), version }] : [];
    });
    if (inputs.length === gets.length) return inputs;
  }
  return undefined;
}

/** A version triggers a job once, even if its history is started afresh. */
export function isTriggered(job: Job, inputs: Build['inputs'], past: Past): boolean {
  const triggers = getsOf(job).filter(({ trigger }) => trigger);
  return inputs.some(
    ({ name, version }) => triggers.some(({ get }) => get === name) && !wasInput(job, name, version, past),
  );
}

function wasInput(job: Job, name: string, version: Version, { builds }: Past): boolean {
  const earlier = builds.filter((build) => build.job === job.name).flatMap(({ inputs }) => inputs);
  return earlier.some((input) => input.name === name && same(input.version, version));
}

/** One successful build of each job, newest first. */
function* combinations([job, ...others]: string[], past: Past): Generator<Build[]> {
  if (job === undefined) return yield [];
  // A rerun stands where the build that it repeats does.
  const place = (build: Build) => (build.rerunOf ?? build).id;
  const builds = past.builds.filter((each) => each.job === job && each.succeeded);
  for (const build of builds.sort((a, b) => place(b) - place(a) || b.id - a.id)) {
    for (const rest of combinations(others, past)) yield [build, ...rest];
  }
}

function fromBuilds(get: Get, builds: Build[], past: Past): Version | undefined {
  if (get.version === 'every') throw new Error('The runner does not know `version: every` together with `passed:`');
  const pin = pinFor(get, past);
  if (pin === null) return undefined;
  const resource = resourceOf(get);
  const [first = [], ...others] = builds
    .filter(({ job }) => get.passed.includes(job))
    .map((build) => versionsIn(build, resource, past.outputOrder));
  const version = first.find((each) => !pin || same(each, pin));
  if (!version || !past.historyOf(resource).has(version)) return undefined;
  return others.every((versions) => versions.some((other) => same(other, version))) ? version : undefined;
}

function versionsIn(build: Build, resource: string, order: OutputOrder): Version[] {
  const of = (uses: Build['outputs']) => uses.filter((use) => use.resource === resource).map(({ version }) => version);
  const outputs = of(build.outputs);
  if (order === 'reversed') outputs.reverse();
  if (order === 'hash') outputs.sort((a, b) => (identity(a) < identity(b) ? -1 : 1));
  return [...outputs, ...of(build.inputs)];
}

/** A pin is no filter: it stays with one match. Null if it has none in the history. */
function pinFor(get: Get, past: Past): Version | null | undefined {
  const pin = typeof get.version === 'object' ? get.version : past.pinOf(resourceOf(get));
  if (!pin) return undefined;
  const matches = (version: Version) => Object.entries(pin).every(([field, value]) => version[field] === value);
  return past.historyOf(resourceOf(get)).versions.find(matches) ?? null;
}

function fromHistory(get: Get, job: Job, past: Past): Version | undefined {
  const { versions } = past.historyOf(resourceOf(get));
  const pin = pinFor(get, past);
  if (pin !== undefined) return pin ?? undefined;
  const lastUsed = versions.findLastIndex((version) => wasInput(job, get.get, version, past));
  return (get.version === 'every' && lastUsed >= 0 && versions[lastUsed + 1]) || versions.at(-1);
}
