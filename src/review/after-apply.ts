import { toJson } from '../formats/json.ts';
import type { Outputs } from '../formats/outputs.ts';
import type { Summary } from './summary.ts';

interface Applied {
  outputs: Outputs;
  warnings: string[];
  mask: (text: string) => string;
}

/** A plan's summary, with what only its apply has shown: the unknown outputs, and the verdict of `check` blocks. */
export function afterApply(planned: Summary, { outputs, warnings, mask }: Applied): Summary {
  const settled = planned.outputs.map((output) => {
    if (output.known) return output;
    const actual = outputs[output.name];
    const shown = actual && !actual.sensitive && mask(toJson(actual.value)) === toJson(actual.value);
    return { ...output, known: true, ...(shown && { value: actual.value }) };
  });
  const standing = planned.warnings.filter((warning) => !warning.startsWith('Check block assertion known after apply'));
  return { ...planned, outputs: settled, warnings: [...new Set([...standing, ...warnings.map(mask)])] };
}
