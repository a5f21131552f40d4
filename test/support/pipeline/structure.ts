import { hookNames, type Config, type Get, type Job, type Put, type Step } from './config.ts';

export const rootStep = (job: Job): Step => ({
  do: job.plan,
  ...Object.fromEntries(hookNames.map((name) => [name, job[name]])),
});

export function flatten(step: Step): Step[] {
  const inner = 'do' in step ? step.do : 'in_parallel' in step ? step.in_parallel : 'try' in step ? [step.try] : [];
  const hooks = hookNames.map((name) => step[name]).filter((hook) => hook !== undefined);
  return [step, ...[...inner, ...hooks].flatMap(flatten)];
}

export const getsOf = (job: Job): Get[] => flatten(rootStep(job)).filter((step) => 'get' in step);
const putsOf = (job: Job): Put[] => flatten(rootStep(job)).filter((step) => 'put' in step);

export const resourceOf = (step: Get | Put): string => step.resource ?? ('get' in step ? step.get : step.put);

/** The gets of a resource that take its newest version. Only these make Concourse check it again. */
export const freeGetsOf = (jobs: Job[], resource: string): Get[] =>
  jobs.flatMap(getsOf).filter((get) => resourceOf(get) === resource && get.passed.length === 0);

/** After its first check, the timer checks a resource only if it triggers a job, or has no version for one yet. */
export const isCheckedAgain = (jobs: Job[], resource: string, versions: unknown[]): boolean =>
  freeGetsOf(jobs, resource).some(({ trigger }) => trigger || versions.length === 0);

/** The resources that the timer looks at. */
export const timedResources = ({ resources }: Config): string[] =>
  resources.filter(({ check_every }) => check_every !== 'never').map(({ name }) => name);

const coreTypes = ['git', 'time', 'registry-image'];

/** The cross-references that Concourse checks when a pipeline is set. */
export function checkReferences({ resource_types, resources, jobs }: Config): void {
  const usedBy = (some: Job[]) => some.flatMap((job) => [...getsOf(job), ...putsOf(job)]).map(resourceOf);
  const types = [...coreTypes, ...resource_types.map(({ name }) => name)];
  for (const { name, type } of resources) {
    if (!types.includes(type)) throw new Error(`Resource ${name} has the unknown type ${type}`);
    if (!usedBy(jobs).includes(name)) throw new Error(`Resource ${name} is not used`);
  }
  for (const used of usedBy(jobs)) {
    if (!resources.some(({ name }) => name === used)) throw new Error(`Unknown resource ${used}`);
  }
  for (const get of jobs.flatMap(getsOf)) {
    for (const passed of get.passed) {
      if (!usedBy(jobs.filter(({ name }) => name === passed)).includes(resourceOf(get))) {
        throw new Error(`Job ${passed} does not use resource ${resourceOf(get)}`);
      }
    }
  }
}
