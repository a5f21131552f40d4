import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Failure } from '../../../src/failure.ts';
import { toJson } from '../../../src/formats/json.ts';
import { parsePlan } from '../../../src/review/plan.ts';

test.each(['', 'hunter2', '{"variables": hunter2}', '[]', 'null', '{}', '{"format_version":"2.0"}'])(
  '%j is refused without being quoted',
  (text) => {
    expect(() => parsePlan(text)).toThrow(Failure);
    expect(() => parsePlan(text)).not.toThrow('hunter2');
  },
);

test('numbers in outputs stay exact, whatever stands around them', () => {
  const outputs = '{"n":{"actions":["create"],"after":[12345678901234567890,1.10]}}';
  const property = fc.property(fc.jsonValue(), fc.string({ unit: fc.constantFrom(...'"\\{}[],:') }), (value, text) => {
    const decoy = JSON.stringify({ output_changes: { value, text } }, null, 1);
    const plan = parsePlan(`{"format_version":"1.2","a":${decoy},"output_changes" : ${outputs},"b":${decoy}}\n`);
    expect(toJson(plan.output_changes)).toBe(outputs);
  });
  fc.assert(property, { seed: 3 });
});
