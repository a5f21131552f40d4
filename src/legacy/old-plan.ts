import { resourcesOf } from '../formats/state.ts';
import type { OldPlan, StateReader } from '../stores/backend.ts';

const OUTPUTS = ['plan_content', 'plan_content_json'];

export function oldPlanWorkspace(envName: string): string {
  return `${envName}-plan`;
}

/** A real environment may have that workspace's name, so the state must hold a plan and nothing else. */
export async function readOldPlan(reader: StateReader): Promise<OldPlan | undefined> {
  const state = await reader.read();
  if (!state || Object.keys(state.outputs).some((name) => !OUTPUTS.includes(name))) return undefined;
  const [planFile, planJsonGz] = OUTPUTS.map((name) => {
    const value = state.outputs[name]?.value;
    return typeof value === 'string' ? Buffer.from(value, 'base64') : undefined;
  });
  const isZip = planFile?.toString('latin1', 0, 2) === 'PK';
  const isPlan = planFile && isZip && resourcesOf(state).every(({ type }) => type === 'stateful_string');
  return isPlan ? { planFile, planJsonGz } : undefined;
}
