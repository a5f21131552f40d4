import { seals } from '../../stores/seal.ts';
import type { PutSettings } from '../../config/settings.ts';
import { Failure } from '../../failure.ts';
import type { Inputs } from '../../inputs/inputs.ts';

/** With an encrypted state the history is encrypted too, and a get, which has only `source`, must be able to open it. */
export async function requireSealedHistory(
  { source, sourceEnv }: PutSettings,
  { declarations }: Inputs,
): Promise<void> {
  if (source.engine !== 'opentofu') return;
  if (source.env.TF_ENCRYPTION !== sourceEnv.TF_ENCRYPTION) {
    throw new Failure('params.env.TF_ENCRYPTION is not seen by check and get. Move it to source.env.');
  }
  if (!(await seals(source)) && declarations.encrypted) {
    throw new Failure(
      "The configuration has an encryption block, which check and get never see. Put the block's content, with its " +
        'state block, in source.env.TF_ENCRYPTION, so that the history is encrypted with the same key.',
    );
  }
}
