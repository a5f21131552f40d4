import type { ZodMiniType } from 'zod/mini';
import { Failure } from '../failure.ts';

/** The version of the stored format: see docs/architecture.md. */
export const FORMAT = 1;

/** Opens one of the history's JSON files. Its content may be secret, so no message quotes it. */
export function parseStored<T>(schema: ZodMiniType<T>, body: Buffer, location: string, remedy: string): T {
  let json: unknown;
  try {
    json = JSON.parse(body.toString());
  } catch {
    throw new Failure(`${location} is damaged: it is not whole JSON. ${remedy}`);
  }
  const format = (json as { format?: unknown } | null)?.format;
  if (typeof format === 'number' && format > FORMAT) {
    throw new Failure(
      `${location} has format ${format}, but this release reads format ${FORMAT}. ` +
        'Use the newer image of this resource type that wrote it.',
    );
  }
  const result = schema.safeParse(json);
  if (result.success) return result.data;
  const field = result.error.issues[0]?.path.join('.') ?? '';
  throw new Failure(`${location} is damaged: ${field ? `its field ${field}` : 'its content'} is not valid. ${remedy}`);
}
