import pMap from 'p-map';
import { sha256 } from '../formats/digest.ts';
import { resourcesOf } from '../formats/state.ts';
import type { Backend, Environment, OldPlan } from '../stores/backend.ts';

// The old resource keeps the pending plan of `<env>` as the outputs of the workspace `<env>-plan`.
const SUFFIX = '-plan';
const OUTPUTS = ['plan_content', 'plan_content_json'];
const READS_AT_ONCE = 16;

/** Gives each environment the plan that the old resource left pending, and keeps plans out of the list of names. */
export function withOldPlans(backend: Backend): Backend {
  const oldPlan = (name: string): Promise<OldPlan | undefined> => readOldPlan(name, backend.environment(name + SUFFIX));
  return {
    ...backend,
    environment: (name) => ({ ...backend.environment(name), oldPlan: () => oldPlan(name) }),
    async names() {
      const names = await backend.names();
      const suspects = names.filter((name) => name.endsWith(SUFFIX));
      const plans = await pMap(suspects, (name) => oldPlan(name.slice(0, -SUFFIX.length)), {
        concurrency: READS_AT_ONCE,
      });
      const hidden = new Set(suspects.filter((_, position) => plans[position]));
      return names.filter((name) => !hidden.has(name));
    },
  };
}

/** A real environment may have that workspace's name, so the state must hold a plan and nothing else. */
async function readOldPlan(envName: string, holder: Environment): Promise<OldPlan | undefined> {
  const state = await holder.state.read();
  if (!state || Object.keys(state.outputs).some((name) => !OUTPUTS.includes(name))) return undefined;
  const [planFile, planJsonGz] = OUTPUTS.map((name) => {
    const value = state.outputs[name]?.value;
    return typeof value === 'string' ? Buffer.from(value, 'base64') : undefined;
  });
  const isZip = planFile?.toString('latin1', 0, 2) === 'PK';
  if (!planFile || !isZip || resourcesOf(state).some(({ type }) => type !== 'stateful_string')) return undefined;
  return {
    version: { env_name: envName, serial: '', plan_only: 'true', plan_checksum: sha256(planFile) },
    planFile,
    planJsonGz,
    async remove(engine, lockTimeoutMs) {
      await (await holder.workspace(engine, lockTimeoutMs)).remove('force');
    },
  };
}
