import { Failure } from '../failure.ts';

/** The argument of `in` and `out`. */
export function directory(step: string, argument: string | undefined): string {
  if (!argument) throw new Failure(`${step} needs a directory: ${step} DIR < request.json`);
  return argument;
}
