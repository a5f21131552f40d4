import { mapsWith } from '../support/examples/stage.ts';
import type { StartedStep } from '../support/pipeline/build.ts';
import type { BuildResult } from '../support/pipeline/driver.ts';
import type { Concourse } from './concourse.ts';

/** Follows a started build to its end, as its page does. `onLog` is given the log so far. */
export async function follow(concourse: Concourse, id: number, onLog?: (log: string) => Promise<void>) {
  // Events name their step by its id in the plan. `across` adds steps while the build runs.
  const planned = new Map<string, StartedStep>();
  // The build's list of resources would leave out an input that is also an output.
  const inputs: BuildResult['inputs'] = {};
  const learn = (plan: unknown) => {
    // The get of an image names no resource.
    for (const node of mapsWith('id', plan).filter(({ get }) => !get || get.resource)) {
      const kind = (['get', 'put', 'task', 'across'] as const).find((each) => node[each]);
      if (kind) planned.set(node.id, { kind, name: (node.across?.vars[0] ?? node[kind]).name });
      if (node.get?.version) inputs[node.get.name] = node.get.version;
    }
  };
  learn(await concourse.api(`builds/${id}/plan`));

  const steps = new Set<StartedStep>();
  let log = '';
  for await (const { event, data } of concourse.events(id)) {
    const step = planned.get(data.origin?.id);
    if (event === 'error') log += `${data.message}\n`;
    if (!step) continue;
    if (event === 'across-substeps') {
      learn(data.substeps);
      steps.add(Object.assign(step, { values: data.substeps?.length ?? 0 }));
    } else if (event === `initialize-${step.kind}`) {
      steps.add(Object.assign(step, { result: 'stopped' }));
      log += `--- ${step.kind}: ${step.name}\n`;
    } else if (event === `finish-${step.kind}`) {
      if (step.result !== 'cached') step.result = data.exit_status === 0 ? 'succeeded' : 'failed';
      if (data.exit_status === 0 && data.version) step.version = data.version;
    } else if (event === 'error' && step.kind !== 'across' && !/^(interrupted|timeout exceeded)/.test(data.message)) {
      step.result = 'errored';
    } else if (event === 'log') {
      if (data.payload.includes('INFO: found existing resource cache')) step.result = 'cached';
      log += data.payload;
      await onLog?.(log);
    }
  }

  const { job_name: job, status } = await concourse.api(`builds/${id}`);
  return { job, status, succeeded: status === 'succeeded', inputs, steps: [...steps], log } satisfies BuildResult;
}
