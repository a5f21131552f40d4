import type { Source } from '../config/settings.ts';
import { sha256 } from '../formats/digest.ts';
import { isEncrypted, parseState, type StateContent, stateHeader } from '../formats/state.ts';
import { limits } from '../limits.ts';
import type { State, StateHead } from './backend.ts';
import type { Bucket } from './object-store.ts';

/** Enough for serial and lineage, and for the whole of a new workspace's state, encrypted or not. */
const HEAD_BYTES = 4096;

export interface BucketState {
  head(): Promise<(StateHead & { modified: Date }) | undefined>;
  read(): Promise<(State & { modified: Date }) | undefined>;
}

/** A state that is one object in a bucket. Its tag is the ETag, and its digest that of the stored bytes. */
export function bucketState(bucket: Bucket, source: Source, key: string): BucketState {
  const location = bucket.url(key);

  async function decode(body: Buffer): Promise<StateContent> {
    if (!isEncrypted(body)) return parseState(body, location);
    const { decodeState } = await import('../engine/local-state.ts');
    return parseState(await decodeState(source, body, location), location);
  }

  const reader: BucketState = {
    async read() {
      const object = await bucket.get(key, limits.stateBytes);
      // Terraform takes an empty object for no state.
      if (!object?.body.length) return undefined;
      return {
        ...(await decode(object.body)),
        tag: object.etag,
        digest: sha256(object.body),
        modified: object.modified,
      };
    },
    async head() {
      const start = await bucket.getStart(key, HEAD_BYTES);
      if (!start?.size) return undefined;
      // Only a state that something has reordered needs the whole read.
      const header = stateHeader(start.body) ?? (await reader.read());
      if (!header) return undefined;
      const mayBeBlank = Number(header.serial) <= 1 && start.size <= start.body.length;
      return {
        serial: header.serial,
        lineage: header.lineage,
        tag: start.etag,
        modified: start.modified,
        digest: () => bucket.digest(key),
        isListable: async () => !mayBeBlank || !(await decode(start.body)).blank,
      };
    },
  };
  return reader;
}
